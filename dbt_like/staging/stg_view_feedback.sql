-- What each decision says about a view: the caption that it led was kept or not, or its rival was picked.
--
-- view: The view that the decision speaks of.
-- good: Whether the reviewer kept or picked that view's description.
SELECT object_id, shown_view AS view, decision = 'accept' AS good, decided_at
FROM stg_decisions
WHERE shown_view IS NOT NULL
UNION ALL
SELECT object_id, picked_view, true, decided_at
FROM stg_decisions
WHERE picked_view IS NOT NULL
