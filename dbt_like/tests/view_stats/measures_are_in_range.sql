-- Coverage is a share of the picture, and a cosine lies between -1 and 1.
SELECT view FROM view_stats WHERE mean_coverage NOT BETWEEN 0 AND 1 OR abs(mean_cosine) > 1.001
