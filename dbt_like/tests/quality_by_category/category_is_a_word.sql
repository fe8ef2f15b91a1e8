-- Every name gives a category.
SELECT captions FROM quality_by_category WHERE category = ''
