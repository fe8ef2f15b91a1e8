-- The answer that holds for each object and field, as text. A person's comes first. A model's lapses when its
-- field is changed, and a person's when the closed list no longer has it.
WITH asked AS (
    SELECT unnest(from_json(parts, '[{"name": "VARCHAR", "digest": "VARCHAR", "choices": "VARCHAR[]"}]'), recursive := true)
    FROM raw.recipe
    WHERE stage = 'field_answers' AND is_present
),

corrected AS (
    SELECT object_id, name AS field, value, 'person' AS answered_by, reviewer
    FROM stg_corrections
    JOIN asked USING (name)
    WHERE kind = 'field' AND (choices = [] OR list_contains(choices, value))
)

SELECT object_id, field, value, certainty, answered_by, unanswered
FROM field_answers
SEMI JOIN asked ON asked.name = field AND asked.digest = field_digest
ANTI JOIN corrected USING (object_id, field)
UNION ALL BY NAME
FROM corrected
