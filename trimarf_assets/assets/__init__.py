"""One thin file for each stage."""
