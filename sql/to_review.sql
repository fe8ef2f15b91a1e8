-- The captions that a person should look at, most doubtful first, with the reasons.
SELECT source_id, name, caption, reasons
FROM review_queue
ORDER BY doubt DESC, object_id
