"""Editing and generating objects: the second half of Uni3D-LLM."""
