-- The captions that a person should look at, with the reasons.
SELECT source_id, name, caption, reasons
FROM captions
WHERE status = 'review'
ORDER BY len(reasons) DESC, source_id
