-- What people changed or threw out, beside what the pipeline had said: the mistakes to learn from.
SELECT source_id, decision, shown AS pipeline_caption, caption AS approved, reviewer, decided_at
FROM stg_decisions
JOIN objects USING (object_id)
WHERE decision <> 'accept'
ORDER BY decided_at DESC
