-- Every game has an arm, and only one with a second can be overturned.
SELECT view FROM bandit_stats WHERE mean_arms < 1 OR upsets > contested
