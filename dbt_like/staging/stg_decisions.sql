-- The decision that holds for each object: the standing one about its present content.
-- `caption` is what the reviewer approved, and `refused` the pipeline's caption if they turned it down.
SELECT *, CASE WHEN decision IN ('reject', 'pick') THEN shown END AS refused
FROM stg_standing
SEMI JOIN objects USING (object_id, content_hash)
