-- Seconds an object in each stage, slowest first.
SELECT
    stage,
    sum(objects) AS objects,
    round(sum(seconds) / sum(objects), 3) AS seconds_each,
    round(sum(seconds) / sum(sum(seconds)) OVER (), 3) AS share
FROM throughput
GROUP BY stage
ORDER BY share DESC, stage
