-- This lake against each that it was blindly rated beside. `difference` ± `margin` is a 95% interval, by the
-- normal approximation, and so is given from thirty pairs on.
--
-- pairs: Pairs of captions that were rated, counted once for each reviewer.
-- mean_rating: Of this lake's captions, from 1 to 5.
-- other_mean_rating: Of the other lake's.
-- wins: Pairs in which this lake's caption was rated higher.
-- ties: Pairs that were rated the same.
-- losses: Pairs in which it was rated lower.
-- difference: `mean_rating` less `other_mean_rating`.
-- margin: Half the width of the difference's 95% interval. Null below thirty pairs.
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
