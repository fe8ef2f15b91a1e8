"""The stage runner, partitions, jobs, checks and Dagster resources."""
