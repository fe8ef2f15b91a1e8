-- For each gated caption: the dialogue, views and runs that it was made from, followed by their results.
--
-- leading_view: The view from which the caption's first sentence came.
-- views: The views whose descriptions were fused.
-- dialogues: How many rows of `candidate_captions` it was chosen from.
-- vlm_run_id: The Dagster run that asked the VLM.
-- asked_at: When the VLM's answers were stored.
-- gate_run_id: The Dagster run that gated the caption.
-- gated_at: When it was gated.
-- is_current: Whether the present settings and release would make the same caption.
WITH fused AS (
    SELECT
        object_id,
        result,
        any_value(view) FILTER ("leading") AS leading_view,
        list(view ORDER BY view) AS views,
        any_value(inputs) AS inputs
    FROM bandit_selections
    GROUP BY ALL
),

scored AS (
    SELECT object_id, result, any_value(inputs) AS inputs FROM caption_scores GROUP BY ALL
),

asked AS (
    SELECT object_id, result, count(*) AS dialogues, any_value(run_id) AS run_id, max(updated_at) AS asked_at
    FROM candidate_captions
    GROUP BY ALL
),

fresh AS (
    SELECT object_id
    FROM stg_current
    ANTI JOIN (FROM stg_due WHERE stage = 'gated_captions') USING (object_id)
    WHERE stage IN ('candidate_captions', 'gated_captions') AND NOT is_old
    GROUP BY object_id
    HAVING count(*) = 2
)

SELECT
    gated.object_id,
    objects.sha256,
    fused.leading_view,
    fused.views,
    asked.dialogues,
    asked.run_id AS vlm_run_id,
    asked.asked_at,
    gated.run_id AS gate_run_id,
    gated.updated_at AS gated_at,
    gated.fingerprint,
    fresh.object_id IS NOT NULL AS is_current
FROM gated_captions AS gated
JOIN objects ON objects.object_id = gated.object_id
LEFT JOIN fresh ON fresh.object_id = gated.object_id
LEFT JOIN fused ON fused.object_id = gated.object_id AND list_contains(gated.inputs, fused.result)
LEFT JOIN scored ON scored.object_id = gated.object_id AND list_contains(fused.inputs, scored.result)
LEFT JOIN asked ON asked.object_id = gated.object_id AND list_contains(scored.inputs, asked.result)
