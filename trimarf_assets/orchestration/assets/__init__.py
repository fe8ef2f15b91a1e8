"""The assets: one for each stage, made from its declaration, and the few that span the lake."""
