"""How runs in this process are stored. It is the one module that uses Dagster's private names."""

from contextlib import AbstractContextManager
from typing import Any, Self

import sqlalchemy
from dagster._core.storage.event_log.sqlite.sqlite_event_log import INDEX_SHARD_NAME, SqliteEventLogStorage
from sqlalchemy.engine import Connection, Engine

NO_CAPTURE = {
    "compute_logs": {
        "module": "dagster._core.storage.noop_compute_log_manager",
        "class": "NoOpComputeLogManager",
    }
}
"""Dagster would pipe standard error through `tail` to keep a copy, but progress bars need the terminal."""

_BUSY_SECONDS = 30
"""As long as Dagster's own connections wait for another writer."""


class OpenEventLog(SqliteEventLogStorage):
    """Dagster's SQLite event log, with its connections kept open.

    Dagster opens the database, compiles the statement and syncs the file anew for each of a run's hundreds of
    events, which is most of what a small run costs. The files are the same, so the UI reads them as they are.
    """

    def __init__(self, base_dir: str, inst_data: Any = None) -> None:
        self._engines: dict[str, Engine] = {}
        """For the index, and for the latest run."""
        self._tables: set[str] = set()
        super().__init__(base_dir, inst_data)

    @classmethod
    def from_config_value(cls, inst_data: Any, config_value: Any) -> Self:
        return cls(inst_data=inst_data, **config_value)

    def index_connection(self) -> AbstractContextManager[Connection]:
        return self.run_connection(INDEX_SHARD_NAME)

    def run_connection(self, run_id: str | None = None) -> AbstractContextManager[Connection]:
        assert run_id is not None
        if run_id not in self._engines:
            with super().run_connection(run_id):
                pass  # Dagster creates the database
            if run_id != INDEX_SHARD_NAME:
                for earlier in self._engines.keys() - {INDEX_SHARD_NAME}:
                    self._engines.pop(earlier).dispose()
            self._engines[run_id] = _engine(self.conn_string_for_shard(run_id))
        return self._engines[run_id].begin()

    def has_table(self, table_name: str) -> bool:
        if table_name not in self._tables and super().has_table(table_name):
            self._tables.add(table_name)
        return table_name in self._tables

    def dispose(self) -> None:
        while self._engines:
            self._engines.popitem()[1].dispose()
        super().dispose()


def _engine(address: str) -> Engine:
    engine = sqlalchemy.create_engine(address, connect_args={"timeout": _BUSY_SECONDS})
    # With a write-ahead log, a power cut may then lose the last events, but can't damage the file.
    sqlalchemy.event.listen(engine, "connect", lambda db, record: db.execute("PRAGMA synchronous = NORMAL"))
    return engine
