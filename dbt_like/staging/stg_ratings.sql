-- The blind rating that holds for each reviewer and pair of captions: their last, unless they took it back.
SELECT *
FROM ratings
QUALIFY rating IS NOT NULL AND row_number() OVER (
    PARTITION BY other_lake, object_id, caption, other_caption, reviewer
    ORDER BY rated_at DESC, rating_id DESC
) = 1
