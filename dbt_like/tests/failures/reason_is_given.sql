-- Every failure says why.
SELECT object_id FROM failures WHERE coalesce(trim(reason), '') = ''
