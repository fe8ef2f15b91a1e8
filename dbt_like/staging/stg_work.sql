-- `pending`, and with it the work of the stages that are made on request. There a failure is tried again.
WITH made AS (
    SELECT object_id, stage, made_for_caption AS caption FROM stg_current WHERE after_review AND error IS NULL
)

FROM pending
UNION ALL
SELECT object_id, batch, stage, step
FROM stg_accepted
CROSS JOIN (FROM raw.recipe WHERE is_present AND after_review)
ANTI JOIN made USING (object_id, stage, caption)
WHERE NOT (missing AND reads_file)
