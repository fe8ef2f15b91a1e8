-- What each run paid an endpoint, whether or not its captions are still in use.
SELECT
    run_id,
    sum(requests) AS requests,
    sum(images) AS images,
    sum(input_tokens + output_tokens) AS tokens,
    sum(cost) AS cost
FROM spending
GROUP BY run_id
ORDER BY cost DESC, run_id
