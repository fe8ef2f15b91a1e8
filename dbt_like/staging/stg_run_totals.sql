-- For each partition, run and stage: the stored rows' objects, seconds and use of the VLM.
WITH usage AS (
    SELECT 'candidate_captions' AS stage, batch, run_id, images, input_tokens, output_tokens, cost
    FROM raw.candidate_captions
    UNION ALL
    SELECT 'bandit_selections', batch, run_id, images, input_tokens, output_tokens, cost
    FROM raw.bandit_selections
),

tokens AS (
    SELECT stage, batch, run_id, sum(COLUMNS(['images', 'input_tokens', 'output_tokens', 'cost']))
    FROM usage
    GROUP BY stage, batch, run_id
),

times AS (
    SELECT
        stage,
        batch,
        run_id,
        count(DISTINCT object_id) AS objects,
        count(stg_stage_rows.error) AS failed,
        sum(seconds) AS seconds,
        max(updated_at) AS finished_at
    FROM stg_stage_rows
    JOIN objects USING (object_id)
    GROUP BY ALL
)

SELECT * FROM times LEFT JOIN tokens USING (stage, batch, run_id)
