-- `captions`, with the evidence behind each row.
--
-- name: What the object is, in a few words. A reviewer's name for it comes first.
-- caption: One sentence about the object. What a reviewer approved comes first.
-- pipeline_caption: The caption that the pipeline wrote, whatever a reviewer made of it.
-- long_caption: A paragraph, from a strong VLM or from `descriptions`. Null until one is made.
-- score: How well the pipeline's caption scored among the candidates. Null once a reviewer has replaced it.
-- status: `accepted`, `review` (a person should look) or `filtered` (rejected, or a copy that failed the gate).
-- reasons: Why a person should look, or why it was filtered, such as `below_threshold`. Empty if there is no
--   reason.
-- decision: What a reviewer did: `accept`, `pick` (a rival candidate), `edit` or `reject`. Null if none has
--   decided.
-- duplicate_of: The `object_id` of the earliest object with the same shape. Null if this is that object.
-- updated_at: When the caption was last gated or decided on.
-- doubt: The review queue's order: the number of reasons, plus up to 1 for an unsure name or caption.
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
