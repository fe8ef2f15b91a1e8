-- How many objects of each source failed in each way, with one of them as an example.
--
-- objects: How many failed in this way.
-- example: The `uri` of one of them.
SELECT
    source,
    stage,
    kind,
    count(*) AS objects,
    min(uri) AS example,
    arg_min(reason, uri) AS reason
FROM failures
GROUP BY source, stage, kind
ORDER BY objects DESC, source, stage, kind
