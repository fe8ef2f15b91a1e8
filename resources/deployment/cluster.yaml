# dagster.yaml for the Celery stack. TRIMARF_POSTGRES is postgresql+psycopg2://user:password@host/database.
storage:
  postgres:
    postgres_url:
      env: TRIMARF_POSTGRES
concurrency:
  runs:
    max_concurrent_runs: 256  # the schedule's own bound is backfill.in_flight
    tag_concurrency_limits:
      - {key: dagster/backfill, limit: 8}
# This ends a run that hangs although its worker lives. The schedule or a retry goes on from there.
run_monitoring:
  enabled: true
  poll_interval_seconds: 30
  max_runtime_seconds: 86400
  cancel_timeout_seconds: 60
run_retries:
  enabled: true
  max_retries: 2
  retry_on_asset_or_op_failure: false
telemetry:
  enabled: false
nux:
  enabled: false
