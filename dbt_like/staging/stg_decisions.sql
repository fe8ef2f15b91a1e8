-- The decision that holds for each object: the last one about its present content that was not undone.
-- `caption` is what the reviewer approved, and `refused` the pipeline's caption if they turned it down.
WITH standing AS (
    SELECT decision.*
    FROM review_decisions AS decision
    SEMI JOIN objects USING (object_id, content_hash)
    ANTI JOIN review_decisions AS undo ON undo.undoes = decision.decision_id
    WHERE decision.decision <> 'undo'
)

SELECT
    * EXCLUDE (undoes),
    CASE WHEN decision IN ('reject', 'pick') THEN shown END AS refused
FROM standing
QUALIFY row_number() OVER (PARTITION BY object_id ORDER BY decided_at DESC, decision_id DESC) = 1
