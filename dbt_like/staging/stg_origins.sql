-- For each gated caption: the dialogue, views and runs that it was made from, followed by fingerprint.
WITH fused AS (
    SELECT
        object_id,
        fingerprint,
        any_value(view) FILTER ("leading") AS leading_view,
        list(view ORDER BY view) AS views,
        any_value(inputs) AS inputs
    FROM bandit_selections
    GROUP BY ALL
),

scored AS (
    SELECT object_id, fingerprint, any_value(inputs) AS inputs FROM caption_scores GROUP BY ALL
),

asked AS (
    SELECT object_id, fingerprint, count(*) AS dialogues, any_value(run_id) AS run_id, max(updated_at) AS asked_at
    FROM candidate_captions
    GROUP BY ALL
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
    wanted.object_id IS NOT NULL AS is_current
FROM gated_captions AS gated
JOIN objects ON objects.object_id = gated.object_id
LEFT JOIN (FROM stg_wanted WHERE stage = 'gated_captions') AS wanted
    ON wanted.object_id = gated.object_id AND wanted.fingerprint = gated.fingerprint
LEFT JOIN fused ON fused.object_id = gated.object_id AND list_contains(gated.inputs, fused.fingerprint)
LEFT JOIN scored ON scored.object_id = gated.object_id AND list_contains(fused.inputs, scored.fingerprint)
LEFT JOIN asked ON asked.object_id = gated.object_id AND list_contains(scored.inputs, asked.fingerprint)
