-- What a strong VLM said with each caption, of the traits and the fields, as text. Empty for the default models.
--
-- name: The trait or the field.
-- value: The answer, such as `true` or `0.8`.
SELECT object_id, said.key AS name, said.value[2] AS value
FROM (
    SELECT object_id, unnest(map_entries(answers::JSON::MAP(VARCHAR, VARCHAR[]))) AS said
    FROM candidate_captions
    WHERE answers IS NOT NULL
)
WHERE said.value[2] IS NOT NULL
