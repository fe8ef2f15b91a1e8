-- Images, tokens, dollars and hours for each partition's stored captions.
SELECT
    batch,
    count(*) AS objects,
    sum(images) AS images,
    sum(input_tokens) AS input_tokens,
    sum(output_tokens) AS output_tokens,
    sum(cost) AS cost,
    round(sum(seconds) / 3600, 3) AS hours
FROM object_costs
GROUP BY batch
ORDER BY batch
