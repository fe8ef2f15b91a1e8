-- Every decision has a reviewer, and all but a rejection have the approved caption.
SELECT object_id
FROM stg_decisions
WHERE reviewer IS NULL OR (decision = 'reject') <> (caption IS NULL)
