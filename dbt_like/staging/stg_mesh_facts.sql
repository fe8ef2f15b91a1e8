-- What was measured of each drawn object. A fact that the release which drew it did not measure is null.
--
-- is_bare: Whether the file has no colours or textures of its own.
-- size_m: The object's longest side in metres. Null where the file has no unit.
WITH drawn AS (
    SELECT
        object_id,
        any_value(COLUMNS(['has_color', 'transparent', 'rigged', 'animated', 'pbr', 'faces', 'size_m']))
    FROM renders
    GROUP BY object_id
)

SELECT
    object_id,
    NOT has_color AS is_bare,
    transparent AS is_transparent,
    rigged AS is_rigged,
    animated AS is_animated,
    pbr AS is_pbr,
    faces,
    size_m,
    front
FROM drawn
LEFT JOIN orientations USING (object_id)
