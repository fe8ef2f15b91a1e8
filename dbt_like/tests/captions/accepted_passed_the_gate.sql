-- Below its threshold, only a person can accept a caption.
SELECT object_id
FROM captions
JOIN gated_captions USING (object_id)
WHERE captions.status = 'accepted' AND captions.decision IS NULL AND gated_captions.similarity < gated_captions.threshold
