-- For each source: its objects, what became of their captions, and their mean scores.
--
-- objects: The source's objects in the catalog.
-- failed: Those in `failures`.
WITH sizes AS (
    SELECT source, count(*) AS objects FROM objects GROUP BY source
),

failed AS (
    SELECT source, count(*) AS failed FROM failures GROUP BY source
)

SELECT
    source,
    objects,
    coalesce(failed, 0) AS failed,
    coalesce(COLUMNS(['captions', 'accepted', 'in_review', 'filtered', 'reviewed', 'overruled']), 0),
    accepted_share,
    COLUMNS('^mean_')
FROM sizes
LEFT JOIN failed USING (source)
LEFT JOIN stg_quality USING (source)
ORDER BY objects DESC, source
