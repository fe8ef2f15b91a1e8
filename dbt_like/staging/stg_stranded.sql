-- Objects whose file is needed again, but has gone from its source.
WITH gone AS (
    SELECT * FROM stg_wanted WHERE missing AND reads_file
)

SELECT DISTINCT object_id
FROM gone
ANTI JOIN stg_stage_rows USING (object_id, stage, fingerprint)
