-- For each camera: how much it sees, how well its descriptions match it, and how often it leads the caption.
-- `corrected_share` is of candidates that lost a colour or a part to the check of claims.
SELECT
    view,
    sum(renders)::BIGINT AS renders,
    sum(blank) / sum(renders) AS blank_share,
    sum(coverage) / sum(renders) AS mean_coverage,
    coalesce(sum(candidates), 0)::BIGINT AS candidates,
    sum(corrected) / sum(candidates) AS corrected_share,
    sum(cosine) / sum(candidates) AS mean_cosine,
    sum(score) / sum(games) AS mean_winning_score,
    sum(leads) / sum(games) AS leading_share
FROM stg_view_totals
GROUP BY view
ORDER BY view
