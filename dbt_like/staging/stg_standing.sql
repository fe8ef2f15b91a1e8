-- For each content that an object has had, the last decision about it that was not undone.
SELECT decision.* EXCLUDE (undoes)
FROM review_decisions AS decision
ANTI JOIN review_decisions AS undo ON undo.undoes = decision.decision_id
WHERE decision.decision <> 'undo'
QUALIFY row_number() OVER (
    PARTITION BY decision.object_id, decision.content_hash
    ORDER BY decision.decided_at DESC, decision.decision_id DESC
) = 1
