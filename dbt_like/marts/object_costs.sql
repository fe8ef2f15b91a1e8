-- What each object's stored rows took: VLM images, tokens and dollars, and seconds in all the stages.
-- An exact copy costs nothing. Group by `batch` for partitions; `spending` has what each run paid.
--
-- images: Images sent to the VLM for the object.
-- input_tokens: Tokens sent for it.
-- output_tokens: Tokens received for it.
-- cost: What it cost, in US dollars. Null where a VLM with no known price was asked.
-- seconds: Its share of the wall time of all the stages.
WITH totals AS (
    SELECT
        object_id,
        sum(images)::BIGINT AS images,
        sum(input_tokens)::BIGINT AS input_tokens,
        sum(output_tokens)::BIGINT AS output_tokens,
        CASE WHEN bool_and(cost IS NOT NULL) FILTER (input_tokens > 0 OR images > 0) IS NOT false
            THEN coalesce(sum(cost), 0)
        END AS cost,
        sum(seconds) AS seconds
    FROM stg_stage_rows
    GROUP BY object_id
    HAVING bool_or(stage = 'candidate_captions')
)

SELECT object_id, objects.source_id, objects.batch, totals.* EXCLUDE (object_id)
FROM totals
JOIN objects USING (object_id)
