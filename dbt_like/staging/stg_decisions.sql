-- The decision that holds for each object: the standing one about its present content.
--
-- refused: The pipeline's caption, if the reviewer turned it down.
SELECT *, CASE WHEN decision IN ('reject', 'pick') THEN shown END AS refused
FROM stg_standing
SEMI JOIN objects USING (object_id, content_hash)
