"""Finding objects by meaning."""
