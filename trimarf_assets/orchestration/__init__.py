"""Dagster alone: assets made from the stages, jobs, schedules, checks and deployment."""
