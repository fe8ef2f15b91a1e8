"""Measuring captions against labels. Nothing here is imported by the pipeline, so no label can reach it."""
