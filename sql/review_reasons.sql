-- Why captions wait for review. `only_reason` counts those that would be accepted without that one.
SELECT reason, count(*) AS captions, count(*) FILTER (len(reasons) = 1) AS only_reason
FROM review_queue, unnest(reasons) AS flagged(reason)
GROUP BY reason
ORDER BY captions DESC, reason
