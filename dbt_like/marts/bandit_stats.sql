-- For each view's bandit: how often it had a choice, how often it overturned the best score (`upsets`), and
-- how the captions that the view led fared in review.
--
-- games: Objects for which this view's bandit chose a description.
-- contested: Games with more than one description to choose from.
-- upsets: Games that the description with the best score did not win.
-- mean_arms: Descriptions to choose from, in the mean game.
-- mean_pulls: Pulls in the mean game.
-- mean_winning_reward: The winner's mean reward, in the mean game.
-- mean_prior: The prior that the mean game started from.
-- reviewed: Reviewers' decisions that speak for or against this view.
-- kept_share: The share of those that kept or picked its description.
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
