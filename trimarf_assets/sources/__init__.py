"""Where objects come from, and how they enter the catalog."""
