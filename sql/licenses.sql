-- How much there is under each licence, and how much of it is ready to use.
SELECT coalesce(license, '(none stated)') AS license, count(*) AS captions, count(*) FILTER (status = 'accepted') AS accepted
FROM captions
GROUP BY ALL
ORDER BY captions DESC, license
