"""Delta reads and writes, upgrades and DuckDB views, for the tables that it is handed."""
