-- The captions that wait for a person, most doubtful first.
SELECT object_id, source, source_id, name, caption, reasons, doubt, name_certainty, similarity, threshold, uri
FROM stg_captions
WHERE status = 'review'
ORDER BY doubt DESC, object_id
