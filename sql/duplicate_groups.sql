-- Each object that others nearly duplicate, with its copies: the largest groups first.
-- `copies` leaves the original out, so a pair has 1. `some` names up to ten of them.
SELECT original.source_id, original.caption, count(*) AS copies, list(copy.source_id ORDER BY copy.source_id)[:10] AS some
FROM captions AS copy
JOIN captions AS original ON original.object_id = copy.duplicate_of
GROUP BY original.object_id, original.source_id, original.caption
ORDER BY copies DESC, original.source_id
