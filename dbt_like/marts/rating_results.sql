-- This lake against each that it was blindly rated beside. `difference` ± `margin` is a 95% interval, by the
-- normal approximation, and so is given from thirty pairs on.
SELECT
    other_lake,
    count(*) AS pairs,
    avg(rating) AS mean_rating,
    avg(other_rating) AS other_mean_rating,
    count(*) FILTER (rating > other_rating) AS wins,
    count(*) FILTER (rating = other_rating) AS ties,
    count(*) FILTER (rating < other_rating) AS losses,
    avg(rating - other_rating) AS difference,
    if(pairs >= 30, 1.96 * stddev_samp(rating - other_rating) / sqrt(pairs), NULL) AS margin
FROM stg_ratings
GROUP BY other_lake
ORDER BY other_lake
