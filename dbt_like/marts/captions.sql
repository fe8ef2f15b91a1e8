-- One row for each captioned object. A person's decision comes first. Without one, `accepted` passed the
-- gate with no flag, and `filtered` failed the gate and nearly duplicates an accepted object. Everything
-- else is for `review`.
WITH verdicts AS (
    SELECT
        stg_verdicts.*,
        decided.decision,
        decided.caption AS approved,
        decided.name AS approved_name,
        decided.decided_at,
        coalesce(decided.decision <> 'reject', passed AND len(reasons) = 0) AS accepted,
        -- What was worked out from the pipeline's caption says nothing about another one.
        coalesce(decided.caption = stg_verdicts.caption, true) AS is_ours
    FROM stg_verdicts
    LEFT JOIN stg_decisions AS decided USING (object_id)
),

redundant AS (
    SELECT duplicates.object_id
    FROM duplicates
    JOIN verdicts AS copy ON copy.object_id = duplicates.object_id
    JOIN verdicts AS original ON original.object_id = duplicates.original_id
    WHERE original.accepted
        AND NOT copy.passed
        AND copy.decision IS NULL
        AND NOT list_contains(copy.reasons, 'critical_category')
)

SELECT
    object_id,
    objects.source,
    objects.source_id,
    objects.uri,
    objects.license,
    coalesce(verdicts.approved_name, verdicts.name) AS name,
    coalesce(verdicts.approved, verdicts.caption) AS caption,
    if(is_ours, verdicts.short_caption, NULL) AS short_caption,
    if(is_ours, verdicts.colors, NULL) AS colors,
    if(is_ours, verdicts.materials, NULL) AS materials,
    if(is_ours, verdicts.tags, NULL) AS tags,
    if(is_ours, verdicts.score, NULL) AS score,
    CASE
        WHEN verdicts.accepted THEN 'accepted'
        WHEN verdicts.decision = 'reject' OR redundant.object_id IS NOT NULL THEN 'filtered'
        ELSE 'review'
    END AS status,
    CASE
        WHEN verdicts.decision = 'reject' THEN list_append(verdicts.reasons, 'rejected')
        WHEN redundant.object_id IS NOT NULL THEN list_append(verdicts.reasons, 'redundant')
        ELSE verdicts.reasons
    END AS reasons,
    verdicts.decision,
    duplicates.original_id AS duplicate_of,
    objects.missing,
    greatest(verdicts.updated_at, verdicts.decided_at) AS updated_at
FROM verdicts
JOIN objects USING (object_id)
LEFT JOIN duplicates USING (object_id)
LEFT JOIN redundant USING (object_id)
