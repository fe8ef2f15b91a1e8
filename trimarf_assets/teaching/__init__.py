"""Teaches the default VLM to caption, and fits the verifier of its clauses."""
