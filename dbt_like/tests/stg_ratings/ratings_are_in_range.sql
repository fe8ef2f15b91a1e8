-- Ratings run from 1 to 5.
SELECT rating_id FROM stg_ratings WHERE least(rating, other_rating) < 1 OR greatest(rating, other_rating) > 5
