-- For each kind of thing, such as "chair": what became of its captions, and their mean scores.
SELECT * EXCLUDE (source)
FROM stg_quality
WHERE category IS NOT NULL
ORDER BY captions DESC, category
