-- For each partition, run and stage: the stored rows' objects, seconds and use of the VLM.
--
-- objects: Objects whose stored rows the run wrote.
-- failed: Those of them that failed.
-- finished_at: When it wrote the last of them.
-- seconds: The wall time that they took.
-- images: Images sent to the VLM for them.
-- input_tokens: Tokens sent for them.
-- output_tokens: Tokens received for them.
-- cost: What they cost, in US dollars.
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
