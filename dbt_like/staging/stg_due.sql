-- Each object and stage whose rows do not hold, or that follows such a stage. An object that an earlier release
-- drew or captioned may do without the stages that were since put before, until something must read them.
WITH settled AS (
    SELECT
        object_id,
        bit_or("bit") | bit_or(skips) AS leniently,
        if(bit_or(tied) & ~leniently = 0 OR count(error) > 0, leniently, bit_or("bit")) AS stages
    FROM stg_current
    WHERE NOT after_review
    GROUP BY object_id
)

SELECT object_id, batch, missing, stage, step, reads_file
FROM objects
LEFT JOIN settled USING (object_id)
CROSS JOIN (FROM raw.recipe WHERE is_present AND NOT after_review)
WHERE objects.error IS NULL AND needs & ~coalesce(stages, 0) <> 0
