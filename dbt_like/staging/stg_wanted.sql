-- The fingerprint that each object's rows in each stage carry when they are up to date.
SELECT
    objects.object_id,
    objects.batch,
    objects.missing,
    recipe.stage,
    recipe.step,
    recipe.reads_file,
    recipe.threshold,
    md5(concat(objects.content_hash, objects.up, recipe.digest, if(recipe.hinted, objects.hint, NULL)))
        AS fingerprint
FROM objects
CROSS JOIN raw.recipe
WHERE objects.error IS NULL
