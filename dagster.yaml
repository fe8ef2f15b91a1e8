# For `dagster dev` in this folder: keep the history in ./lake, where `trimarf run` keeps it.
storage:
  sqlite:
    base_dir: lake/dagster
concurrency:
  runs:
    # Each run loads its own models and uses every core, so backfills go a partition at a time.
    tag_concurrency_limits:
      - {key: dagster/backfill, limit: 1}
telemetry:
  enabled: false
nux:
  enabled: false
