-- What a person put in place of a trait or a field: their last word about the object's present content.
SELECT object_id, kind, name, value, reviewer, corrected_at
FROM review_corrections
SEMI JOIN objects USING (object_id, content_hash)
QUALIFY value IS NOT NULL AND row_number() OVER (
    PARTITION BY object_id, kind, name
    ORDER BY corrected_at DESC, correction_id DESC
) = 1
