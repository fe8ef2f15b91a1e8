-- Where each caption came from: its file, models, runs and reviewer. `settings_number` is the row of
-- `settings` with its prompts: the present one, or for a caption that is out of date the one of its time.
--
-- vlm: The VLM that wrote the candidates.
-- vlm_revision: The commit of its weights. Null for an endpoint.
-- image_text_model: The encoder that scored them against the views.
-- gate_model: The encoder with which the gate compared the caption and the cloud.
-- settings_number: The `number` of the row of `settings` that it was made under.
WITH versions AS (
    SELECT
        number AS settings_number,
        changed_at,
        lead(changed_at) OVER (ORDER BY number) AS replaced_at,
        settings ->> '$.vlm.model' AS vlm,
        settings ->> '$.vlm.revision' AS vlm_revision,
        settings ->> '$.image_text.model' AS image_text_model,
        settings ->> '$.cloud_encoder.model' AS gate_model
    FROM settings
),

origins AS (
    SELECT
        stg_origins.*,
        if(is_current, (SELECT max(number) FROM settings), earlier.settings_number) AS settings_number
    FROM stg_origins
    LEFT JOIN versions AS earlier
        ON gated_at >= earlier.changed_at AND gated_at < earlier.replaced_at
)

SELECT
    object_id,
    source_id,
    uri,
    sha256,
    caption,
    status,
    pipeline_caption,
    leading_view,
    views,
    dialogues,
    similarity,
    threshold,
    vlm,
    vlm_revision,
    image_text_model,
    gate_model,
    settings_number,
    is_current,
    fingerprint,
    vlm_run_id,
    asked_at,
    gate_run_id,
    gated_at,
    decision,
    reviewer,
    decided_at
FROM stg_captions
JOIN origins USING (object_id)
LEFT JOIN versions USING (settings_number)
