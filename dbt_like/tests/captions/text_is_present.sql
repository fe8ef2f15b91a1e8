-- Every row has a caption, and a name of one to five words.
SELECT object_id
FROM captions
WHERE coalesce(trim(caption), '') = '' OR coalesce(trim(name), '') = '' OR len(string_split(name, ' ')) > 5
