-- What each object's stored rows took: VLM images, tokens and dollars, and seconds in all the stages.
-- An exact copy costs nothing. Group by `batch` for partitions; `spending` has what each run paid.
WITH usage AS (
    SELECT object_id, images, input_tokens, output_tokens, cost FROM raw.candidate_captions
    UNION ALL
    SELECT object_id, images, input_tokens, output_tokens, cost FROM raw.bandit_selections
),

tokens AS (
    SELECT
        object_id,
        sum(images)::BIGINT AS images,
        sum(input_tokens)::BIGINT AS input_tokens,
        sum(output_tokens)::BIGINT AS output_tokens,
        CASE WHEN bool_and(cost IS NOT NULL) FILTER (input_tokens > 0 OR images > 0) IS NOT false
            THEN coalesce(sum(cost), 0)
        END AS cost
    FROM usage
    GROUP BY object_id
),

times AS (
    SELECT object_id, sum(seconds) AS seconds FROM stg_stage_rows GROUP BY object_id
)

SELECT object_id, objects.source_id, objects.batch, tokens.* EXCLUDE (object_id), times.seconds
FROM tokens
JOIN times USING (object_id)
JOIN objects USING (object_id)
