"""VLMs and encoders behind small protocols."""
