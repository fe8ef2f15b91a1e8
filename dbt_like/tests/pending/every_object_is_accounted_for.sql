-- Every object is captioned, failed or pending.
SELECT object_id
FROM objects
ANTI JOIN captions USING (object_id)
ANTI JOIN failures USING (object_id)
ANTI JOIN pending USING (object_id)
