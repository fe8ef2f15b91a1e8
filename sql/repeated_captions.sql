-- Captions that several different objects share. They say too little to tell those objects apart.
SELECT caption, count(*) AS objects, min(source_id) AS example
FROM captions
WHERE status = 'accepted' AND duplicate_of IS NULL
GROUP BY caption
HAVING count(*) > 1
ORDER BY objects DESC, caption
LIMIT 100
