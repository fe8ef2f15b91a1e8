-- One row for each object and stage whose stored rows hold: their recipe counts, and the results that they
-- were made from are still stored.
--
-- seconds: The wall time that the stage spent on the object.
WITH stored AS (
    SELECT
        object_id,
        stage,
        recipe,
        result,
        any_value(COLUMNS(['inputs', 'fingerprint', 'made_for_caption', 'error_kind', 'error'])),
        sum(seconds) AS seconds,
        max(updated_at) AS updated_at
    FROM stg_stage_rows
    GROUP BY object_id, stage, recipe, result
),

orphans AS (
    SELECT object_id, stage
    FROM (SELECT object_id, stage, unnest(inputs) AS result FROM stored)
    ANTI JOIN stored USING (object_id, result)
)

SELECT stored.* EXCLUDE (inputs), step, is_old, after_review, "bit", skips, tied
FROM stored
JOIN stg_wanted USING (object_id, stage, recipe)
ANTI JOIN orphans USING (object_id, stage)
