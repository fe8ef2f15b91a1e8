-- One row for each captioned object. A person's decision comes first. Without one, `accepted` passed the
-- gate with no flag, and `filtered` failed the gate and nearly duplicates an accepted object. Everything
-- else is for `review`. The user's fields, and their manifests' other columns, come last.
SELECT
    object_id,
    source,
    source_id,
    uri,
    license,
    name,
    caption,
    short_caption,
    long_caption,
    colors,
    materials,
    tags,
    score,
    status,
    reasons,
    decision,
    duplicate_of,
    missing,
    updated_at,
    stg_fields.* EXCLUDE (object_id)
FROM stg_captions
LEFT JOIN stg_fields USING (object_id)
