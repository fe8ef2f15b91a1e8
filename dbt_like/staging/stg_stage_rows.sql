-- The bookkeeping columns of every stage's rows, failure rows included.
SELECT 'renders' AS stage, object_id, fingerprint, error_kind, error, seconds, run_id, updated_at
FROM raw.renders
UNION ALL
SELECT 'point_clouds' AS stage, object_id, fingerprint, error_kind, error, seconds, run_id, updated_at
FROM raw.point_clouds
UNION ALL
SELECT 'view_embeddings' AS stage, object_id, fingerprint, error_kind, error, seconds, run_id, updated_at
FROM raw.view_embeddings
UNION ALL
SELECT 'cloud_embeddings' AS stage, object_id, fingerprint, error_kind, error, seconds, run_id, updated_at
FROM raw.cloud_embeddings
UNION ALL
SELECT 'candidate_captions' AS stage, object_id, fingerprint, error_kind, error, seconds, run_id, updated_at
FROM raw.candidate_captions
UNION ALL
SELECT 'caption_scores' AS stage, object_id, fingerprint, error_kind, error, seconds, run_id, updated_at
FROM raw.caption_scores
UNION ALL
SELECT 'bandit_selections' AS stage, object_id, fingerprint, error_kind, error, seconds, run_id, updated_at
FROM raw.bandit_selections
UNION ALL
SELECT 'gated_captions' AS stage, object_id, fingerprint, error_kind, error, seconds, run_id, updated_at
FROM raw.gated_captions
UNION ALL
SELECT 'review_flags' AS stage, object_id, fingerprint, error_kind, error, seconds, run_id, updated_at
FROM raw.review_flags
