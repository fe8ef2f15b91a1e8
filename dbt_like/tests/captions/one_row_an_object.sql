-- No object has two captions.
SELECT object_id FROM captions GROUP BY object_id HAVING count(*) > 1
