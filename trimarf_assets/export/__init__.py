"""Captions, views and clouds in the formats that training code reads."""
