"""Table schemas, Delta reads and writes, and DuckDB views."""
