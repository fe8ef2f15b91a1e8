-- Accepted captions to train on, without duplicates, NSFW objects or files that have gone.
SELECT source_id, uri, caption, split
FROM captions
LEFT JOIN traits USING (object_id)
WHERE status = 'accepted' AND duplicate_of IS NULL AND NOT missing AND is_nsfw IS NOT true
ORDER BY source_id
