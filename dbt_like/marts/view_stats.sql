-- For each camera: how much it sees, how well its descriptions match it, and how often it leads the caption.
-- `corrected_share` is of descriptions that lost a colour or a part to the check of claims.
SELECT
    view,
    sum(renders)::BIGINT AS renders,
    sum(blank) / sum(renders) AS blank_share,
    sum(coverage) / sum(renders) AS mean_coverage,
    coalesce(sum(descriptions), 0)::BIGINT AS descriptions,
    sum(corrected) / sum(descriptions) AS corrected_share,
    sum(cosine) / sum(descriptions) AS mean_cosine,
    sum(score) / sum(games) AS mean_winning_score,
    sum(leads) / sum(games) AS leading_share
FROM stg_view_totals
GROUP BY view
ORDER BY view
