-- One row for each object that could not be captioned, with the first stage that failed and the reason.
--
-- stage: The first stage that failed, or `objects` if the file could not be opened.
-- kind: The kind of failure, in a word or two, as `trimarf run --retry` takes it.
-- reason: What went wrong, in a sentence.
WITH failed_rows AS (
    FROM stg_current ANTI JOIN stg_due USING (object_id, stage) WHERE error IS NOT NULL AND NOT after_review
),

faults AS (
    SELECT object_id, 'objects' AS stage, 0 AS step, error_kind AS kind, error AS reason
    FROM objects
    WHERE error IS NOT NULL
    UNION ALL
    SELECT object_id, stage, step, error_kind, error
    FROM failed_rows
    UNION ALL
    SELECT object_id, 'objects', 0, 'missing', 'The file went from its source before it was captioned.'
    FROM stg_stranded
    ANTI JOIN gated_captions USING (object_id)
)

SELECT object_id, objects.source, objects.source_id, objects.uri, faults.stage, faults.kind, faults.reason
FROM faults
JOIN objects USING (object_id)
QUALIFY row_number() OVER (PARTITION BY object_id ORDER BY faults.step) = 1
