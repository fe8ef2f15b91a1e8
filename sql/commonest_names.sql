-- What the lake is made of: the commonest names, and how often each is accepted.
SELECT name, count(*) AS objects, round(avg((status = 'accepted')::INT), 2) AS accepted
FROM captions
GROUP BY name
ORDER BY objects DESC, name
LIMIT 50
