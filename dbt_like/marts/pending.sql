-- The work that is left: one row for each object and stage that is missing or out of date, or follows one
-- that is. The latter are not redone if the stage before them gives the same result again.
SELECT object_id, batch, stage, step
FROM stg_due
ANTI JOIN failures USING (object_id)
ANTI JOIN stg_stranded USING (object_id)
