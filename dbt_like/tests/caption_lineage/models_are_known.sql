-- A caption that is up to date names its VLM.
SELECT object_id FROM caption_lineage WHERE is_current AND vlm IS NULL
