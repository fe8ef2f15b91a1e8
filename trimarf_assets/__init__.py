"""Captions for 3D objects with Tri-MARF."""
