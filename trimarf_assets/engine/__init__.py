"""What is pending, what runs next, chunks, commits and takedowns. Nothing here imports Dagster."""
