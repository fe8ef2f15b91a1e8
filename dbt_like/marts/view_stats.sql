-- For each camera: how much it sees, how well its descriptions match it, and how often it leads the caption.
--
-- renders: Pictures taken from this camera.
-- blank_share: The share of them that show nothing.
-- mean_coverage: The share of the picture that the mean object fills.
-- candidates: Descriptions that were written for this view and scored.
-- corrected_share: The share of them that lost a clause to the check of claims.
-- mean_cosine: Their mean image-text cosine with this view.
-- mean_winning_score: The mean score of the view's winning description.
-- leading_share: The share of its objects whose caption opens with this view's description.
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
