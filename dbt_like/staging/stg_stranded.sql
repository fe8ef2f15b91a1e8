-- Objects whose file is needed again, but has gone from its source.
SELECT DISTINCT object_id FROM stg_due WHERE missing AND reads_file
