# The instance that each lake keeps in its dagster/ folder. A lake's copy is the user's to edit.
concurrency:
  runs:
    # Each run loads its own models and uses every core, so backfills go a partition at a time.
    tag_concurrency_limits:
      - {key: dagster/backfill, limit: 1}
telemetry:
  enabled: false
nux:
  enabled: false
