-- Which file types fail, and how. `trimarf run --retry KIND` tries a kind again.
SELECT
    lower(regexp_extract(objects.path, '\.[^./]+$')) AS format,
    kind,
    count(*) AS objects,
    min(failures.uri) AS example,
    arg_min(reason, failures.uri) AS reason
FROM failures
JOIN objects USING (object_id)
GROUP BY format, kind
ORDER BY objects DESC, format, kind
