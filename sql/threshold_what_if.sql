-- The share of captions that the gate would pass at the present threshold, and at some stricter ones.
WITH thresholds AS (
    SELECT round(unnest(quantile_cont(similarity, [0.01, 0.05, 0.1, 0.25, 0.5]) || [max(threshold)]), 4) AS level
    FROM stg_verdicts
)

SELECT level AS threshold, round(avg((similarity >= level)::INT), 3) AS passed
FROM stg_verdicts
CROSS JOIN (SELECT DISTINCT level FROM thresholds WHERE level IS NOT NULL)
GROUP BY level
ORDER BY level
