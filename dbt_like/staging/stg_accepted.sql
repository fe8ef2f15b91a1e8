-- The captions that stages after review are made for.
SELECT object_id, batch, caption, missing FROM stg_captions WHERE status = 'accepted'
