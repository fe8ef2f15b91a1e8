-- The work that is left: one row for each object and stage that is missing or out of date.
SELECT object_id, batch, stage, step, fingerprint
FROM stg_wanted
ANTI JOIN stg_stage_rows USING (object_id, stage, fingerprint)
ANTI JOIN failures USING (object_id)
ANTI JOIN stg_stranded USING (object_id)
