-- Each reviewer's decisions that still hold, and how often they kept the pipeline's caption.
SELECT
    reviewer,
    count(*) AS decisions,
    round(avg((decision = 'accept')::INT), 2) AS kept,
    count(*) FILTER (decision IN ('pick', 'edit')) AS corrected,
    count(*) FILTER (decision = 'reject') AS rejected,
    max(decided_at) AS last_seen
FROM stg_decisions
GROUP BY reviewer
ORDER BY decisions DESC, reviewer
