-- For each partition and view: sums over its renders, descriptions and bandit games.
--
-- renders: Pictures taken from this camera.
-- blank: Those that show nothing.
-- coverage: The sum of the shares of the pictures that the objects fill.
-- candidates: Descriptions that were written for this view and scored.
-- corrected: Those that lost a clause to the check of claims.
-- cosine: The sum of their cosines with this view.
-- games: Objects for which this view's bandit chose a description.
-- leads: Games whose winner opens the caption.
-- contested: Games with more than one description to choose from.
-- upsets: Games that the description with the best score did not win.
-- arms: The sum of the games' numbers of descriptions.
-- pulls: The sum of the games' pulls.
-- reward: The sum of the winners' mean rewards.
-- score: The sum of the winners' scores.
-- prior: The sum of the priors that the games started from.
WITH drawn AS (
    SELECT batch, view, count(*) AS renders, count_if(blank) AS blank, sum(coverage) AS coverage
    FROM renders
    GROUP BY ALL
),

described AS (
    SELECT
        batch,
        view,
        count(*) AS candidates,
        count_if(len(dropped) > 0) AS corrected,
        sum(cosines[list_position(views, view)]) AS cosine
    FROM caption_scores
    GROUP BY ALL
),

played AS (
    SELECT
        batch,
        view,
        count(*) AS games,
        count_if("leading") AS leads,
        count_if(len(arms) > 1) AS contested,
        -- The arms are in order of score, so any other winner is the bandit's own doing.
        count_if(list_position("values", list_max("values")) > 1) AS upsets,
        sum(len(arms)) AS arms,
        sum(list_sum(pulls)) AS pulls,
        sum(list_max("values")) AS reward,
        sum(view_score) AS score,
        sum(prior) AS prior
    FROM bandit_selections
    GROUP BY ALL
)

SELECT *
FROM drawn
FULL JOIN described USING (batch, view)
FULL JOIN played USING (batch, view)
