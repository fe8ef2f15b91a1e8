-- The splits that manifests give, in lower case.
--
-- split: As the manifest gives it, in lower case.
SELECT object_id, lower(trim(metadata ->> 'split')) AS split
FROM objects
WHERE trim(metadata ->> 'split') <> ''
