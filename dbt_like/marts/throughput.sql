-- Cost and speed for each day (in UTC) and stage, from the rows that are still stored.
--
-- day: The day, in UTC, on which the runs finished the stage.
-- runs: Dagster runs that wrote rows of the stage.
-- objects: Objects that they wrote.
-- failed: Those of them that failed.
-- seconds: The wall time that they took.
-- objects_an_hour: The stage's own rate.
-- images: Images sent to the VLM.
-- input_tokens: Tokens sent.
-- output_tokens: Tokens received.
-- cost: In US dollars.
SELECT
    make_timestamp(epoch_us(finished_at))::DATE AS day,
    stage,
    count(DISTINCT run_id) AS runs,
    sum(objects)::BIGINT AS objects,
    sum(failed)::BIGINT AS failed,
    sum(seconds) AS seconds,
    3600 * sum(objects) / nullif(sum(seconds), 0) AS objects_an_hour,
    sum(images)::BIGINT AS images,
    sum(input_tokens)::BIGINT AS input_tokens,
    sum(output_tokens)::BIGINT AS output_tokens,
    sum(cost) AS cost
FROM stg_run_totals
JOIN (FROM raw.recipe WHERE is_present) USING (stage)
GROUP BY day, stage, step
ORDER BY day, step
