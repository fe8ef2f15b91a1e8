-- The texture files to find. Until they are there, these objects' colours may be wrong.
SELECT texture, count(DISTINCT object_id) AS objects, min(uri) AS example
FROM renders
JOIN objects USING (object_id)
CROSS JOIN unnest(missing_textures) AS lacking(texture)
GROUP BY texture
ORDER BY objects DESC, texture
