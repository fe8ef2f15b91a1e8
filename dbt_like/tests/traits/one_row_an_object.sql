-- No object has two rows of traits.
SELECT object_id FROM traits GROUP BY object_id HAVING count(*) > 1
