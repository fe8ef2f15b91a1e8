-- For each view's bandit: how often it had a choice, how often it overturned the best score (`upsets`), and
-- how the captions that the view led fared in review.
WITH games AS (
    SELECT
        view,
        sum(games)::BIGINT AS games,
        sum(contested)::BIGINT AS contested,
        sum(upsets)::BIGINT AS upsets,
        sum(arms) / sum(games) AS mean_arms,
        sum(pulls) / sum(games) AS mean_pulls,
        sum(reward) / sum(games) AS mean_winning_reward,
        sum(prior) / sum(games) AS mean_prior
    FROM stg_view_totals
    WHERE games IS NOT NULL
    GROUP BY view
),

feedback AS (
    SELECT view, count(*) AS reviewed, avg(good::INT) AS kept_share FROM stg_view_feedback GROUP BY view
)

SELECT games.*, coalesce(reviewed, 0) AS reviewed, kept_share
FROM games
LEFT JOIN feedback USING (view)
ORDER BY view
