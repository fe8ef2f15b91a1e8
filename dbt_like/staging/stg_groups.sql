-- Each object's group and split, once its present content has been grouped. Its manifest's own split wins.
--
-- split: `train`, `validation` or `test`, the same for a whole group. A manifest's own `split` comes first.
SELECT object_id, group_id, coalesce(given.split, groups.split) AS split
FROM groups
SEMI JOIN objects USING (object_id, content_hash)
LEFT JOIN stg_given_splits AS given USING (object_id)
