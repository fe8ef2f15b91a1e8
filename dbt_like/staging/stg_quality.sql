-- Quality by source and by category, which is the last word of a name before any "of": an office chair is a
-- chair.
--
-- category: The last word of the object's name, before any "of".
-- captions: Captioned objects.
-- accepted: Those whose `status` is `accepted`.
-- in_review: Those whose `status` is `review`.
-- filtered: Those whose `status` is `filtered`.
-- reviewed: Those that a reviewer has decided on.
-- overruled: Those whose caption a reviewer replaced or rejected.
-- accepted_share: `accepted` divided by `captions`.
-- mean_score: The mean of `captions.score`.
-- mean_similarity: The mean of the gate's `similarity`.
-- mean_name_certainty: The mean of `name_certainty`.
SELECT
    source,
    split_part(split_part(lower(name), ' of ', 1), ' ', -1) AS category,
    count(*) AS captions,
    count(*) FILTER (status = 'accepted') AS accepted,
    count(*) FILTER (status = 'review') AS in_review,
    count(*) FILTER (status = 'filtered') AS filtered,
    count(decision) AS reviewed,
    count(*) FILTER (decision <> 'accept') AS overruled,
    avg((status = 'accepted')::INT) AS accepted_share,
    avg(score) AS mean_score,
    avg(similarity) AS mean_similarity,
    avg(name_certainty) AS mean_name_certainty
FROM stg_captions
GROUP BY GROUPING SETS ((source), (category))
