-- The marks that an object's rows in each stage may carry: the present recipe's, and those of earlier releases.
--
-- recipe: The `recipe` that the object's rows must carry to count under this one.
SELECT
    objects.object_id,
    recipe.* EXCLUDE (digest, hinted),
    if(
        recipe.digest IS NULL,
        objects.content_hash,
        md5(concat(objects.content_hash, objects.up, recipe.digest, if(recipe.hinted, objects.hint, NULL)))
    ) AS recipe
FROM objects
CROSS JOIN raw.recipe
WHERE objects.error IS NULL
