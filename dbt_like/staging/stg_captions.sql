-- `captions`, with the evidence behind each row. `doubt` counts the reasons for review, and breaks ties by
-- how unsure the name is, or without a naming step the caption.
WITH originals AS (
    SELECT duplicates.object_id, original_id, original.accepted
    FROM duplicates
    LEFT JOIN stg_judged AS original ON original.object_id = duplicates.original_id
),

paragraphs AS (
    SELECT object_id, content_hash, caption AS described, description AS paragraph
    FROM raw.descriptions
    WHERE passed
),

judged AS (
    SELECT
        stg_judged.*,
        paragraph,
        originals.original_id,
        originals.accepted AND decision IS NULL AND NOT passed
            AND NOT list_has_any(reasons, ['critical_category', 'nsfw', 'changed_since_review']) AS redundant
    FROM stg_judged
    LEFT JOIN originals USING (object_id)
    LEFT JOIN paragraphs
        ON paragraphs.object_id = stg_judged.object_id
        AND paragraphs.content_hash = stg_judged.content_hash
        AND described = coalesce(approved, caption)
)

SELECT
    object_id,
    source,
    source_id,
    uri,
    license,
    coalesce(approved_name, name) AS name,
    coalesce(approved, caption) AS caption,
    if(is_ours, short_caption, NULL) AS short_caption,
    coalesce(if(is_ours, long_caption, NULL), paragraph) AS long_caption,
    if(is_ours, colors, NULL) AS colors,
    if(is_ours, materials, NULL) AS materials,
    if(is_ours, tags, NULL) AS tags,
    if(is_ours, score, NULL) AS score,
    CASE WHEN accepted THEN 'accepted' WHEN decision = 'reject' OR redundant THEN 'filtered' ELSE 'review' END
        AS status,
    CASE
        WHEN decision = 'reject' THEN list_append(reasons, 'rejected')
        WHEN redundant THEN list_append(reasons, 'redundant')
        ELSE reasons
    END AS reasons,
    decision,
    original_id AS duplicate_of,
    missing,
    greatest(updated_at, decided_at) AS updated_at,
    batch,
    content_hash,
    judged.caption AS pipeline_caption,
    similarity,
    threshold,
    name_certainty,
    len(judged.reasons) + 1 - coalesce(name_certainty, least(judged.score, 1), 0) AS doubt,
    decision_id,
    reviewer,
    decided_at
FROM judged
