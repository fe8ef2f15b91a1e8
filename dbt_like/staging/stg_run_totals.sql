-- For each partition, run and stage: the stored rows' objects, seconds and use of the VLM.
SELECT
    stage,
    batch,
    run_id,
    count(DISTINCT object_id) AS objects,
    count(stg_stage_rows.error) AS failed,
    max(updated_at) AS finished_at,
    sum(COLUMNS(['seconds', 'images', 'input_tokens', 'output_tokens', 'cost']))
FROM stg_stage_rows
JOIN objects USING (object_id)
GROUP BY stage, batch, run_id
