"""The method: annotation, aggregation and gating, free of Dagster and Delta."""
