-- The traits that a person has corrected, one row an object. Null where they left a trait alone.
SELECT
    object_id,
    any_value(TRY_CAST(value AS DOUBLE)) FILTER (name = 'quality') AS quality,
    bool_or(TRY_CAST(value AS BOOLEAN)) FILTER (name = 'is_scene') AS is_scene,
    bool_or(TRY_CAST(value AS BOOLEAN)) FILTER (name = 'is_multi_object') AS is_multi_object,
    bool_or(TRY_CAST(value AS BOOLEAN)) FILTER (name = 'is_primitive') AS is_primitive,
    bool_or(TRY_CAST(value AS BOOLEAN)) FILTER (name = 'is_nsfw') AS is_nsfw,
    bool_or(TRY_CAST(value AS BOOLEAN)) FILTER (name = 'has_base') AS has_base
FROM stg_corrections
WHERE kind = 'trait'
GROUP BY object_id
