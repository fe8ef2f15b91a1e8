-- Accepted captions to train on, without duplicates or files that have gone. The split goes by a digest of the
-- id, so an object stays on its side as the lake grows.
SELECT source_id, uri, caption, if(object_id < '0d', 'validation', 'train') AS split  -- 0x0d of 256 is 5%
FROM captions
WHERE status = 'accepted' AND duplicate_of IS NULL AND NOT missing
ORDER BY source_id
