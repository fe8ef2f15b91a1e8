"""How Dagster's history is stored. It is the one module that uses Dagster's private names."""

import sqlite3
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, closing
from functools import partial
from typing import Any, Self

import sqlalchemy
from dagster import (
    AssetCheckEvaluation,
    AssetCheckResult,
    AssetKey,
    DagsterEventType,
    DagsterInstance,
    EventLogRecord,
)
from dagster._core.definitions import data_version
from dagster._core.definitions.asset_checks.asset_check_evaluation import (
    AssetCheckEvaluationTargetMaterializationData,
)
from dagster._core.instance.utils import RUNLESS_RUN_ID
from dagster._core.storage.event_log.schema import (
    AssetCheckExecutionsTable,
    AssetKeyTable,
    SqlEventLogStorageTable,
)
from dagster._core.storage.event_log.sql_event_log import SqlEventLogStorage
from dagster._core.storage.event_log.sqlite.sqlite_event_log import INDEX_SHARD_NAME, SqliteEventLogStorage
from dagster._core.storage.runs.schema import RunsTable
from dagster._core.storage.runs.sql_run_storage import SqlRunStorage
from sqlalchemy.engine import Connection, Engine

from trimarf_assets.errors import TrimarfError

NO_CAPTURE = {
    "compute_logs": {
        "module": "dagster._core.storage.noop_compute_log_manager",
        "class": "NoOpComputeLogManager",
    }
}
"""Dagster would pipe standard error through `tail` to keep a copy, but progress bars need the terminal."""

VERSION_TAG = data_version.DATA_VERSION_TAG

_MARKS_A_QUERY = 200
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


def recorded_versions(instance: DagsterInstance, key: AssetKey, kind: DagsterEventType) -> dict[str, str]:
    """By partition, the data version in its last event of that kind."""
    tags = instance.event_log_storage.get_latest_tags_by_partition(key, kind, [VERSION_TAG])
    return {partition: own[VERSION_TAG] for partition, own in tags.items()}


def made_from(inputs: Mapping[AssetKey, EventLogRecord | None]) -> dict[str, str]:
    """The tags by which Dagster takes a materialisation to be in step with these events of its inputs."""
    tags = {data_version.CODE_VERSION_TAG: "measured", data_version.DATA_VERSION_IS_USER_PROVIDED_TAG: "true"}
    for key, record in inputs.items():
        version = data_version.extract_data_version_from_entry(record.event_log_entry) if record else None
        tags[data_version.get_input_data_version_tag(key)] = (
            version or data_version.DEFAULT_DATA_VERSION
        ).value
        tags[data_version.get_input_event_pointer_tag(key)] = (
            str(record.storage_id) if record else data_version.NULL_EVENT_POINTER
        )
    return tags


def report_check(instance: DagsterInstance, result: AssetCheckResult) -> None:
    """Outside any run, unless Dagster shows that result already.

    It shows only a result that names the asset's last materialisation.
    """
    assert result.asset_key and result.check_name
    target = None
    for last in instance.fetch_materializations(result.asset_key, limit=1).records:
        target = AssetCheckEvaluationTargetMaterializationData(
            storage_id=last.storage_id, run_id=last.run_id, timestamp=last.timestamp
        )
    now = AssetCheckEvaluation(
        asset_key=result.asset_key,
        check_name=result.check_name,
        passed=result.passed,
        metadata=result.metadata,
        target_materialization_data=target,
        severity=result.severity,
        description=result.description,
        blocking=False,
    )
    shown = instance.get_latest_asset_check_evaluation_record(now.asset_check_key)
    if shown is None or shown.evaluation != now:
        instance.report_runless_asset_event(now)


def rewrite_history(instance: DagsterInstance, marks: Sequence[str], rewrite: Callable[[str], str]) -> None:
    """Rewrite the stored JSON of each run and event that holds one of the marks.

    Dagster itself can only delete whole runs, which would end one that is at work.
    """
    runs, events = instance.run_storage, instance.event_log_storage
    if whole := getattr(runs, "_storage", None):  # `storage:` in dagster.yaml wraps both
        runs, events = whole.run_storage, whole.event_log_storage
    if not (isinstance(runs, SqlRunStorage) and isinstance(events, SqlEventLogStorage)):
        raise TrimarfError("Dagster's history is in no SQL database. Delete the runs that show the object.")
    logged, latest = SqlEventLogStorageTable.c.event, AssetKeyTable.c.last_materialization
    indexed = [logged, latest, AssetCheckExecutionsTable.c.evaluation_event]
    databases = [(runs.connect, [RunsTable.c.run_body]), (events.index_connection, indexed)]
    if isinstance(events, SqliteEventLogStorage):  # each run has a file of its own
        shards = [*events.get_all_run_ids(), RUNLESS_RUN_ID]  # the file of events outside runs is not listed
        databases += [(partial(events.run_connection, run), [logged]) for run in shards]
    for connect, columns in databases:
        with connect() as db:
            changed = [_rewrite_column(db, column, marks, rewrite) for column in columns]
            file = _file_of(db)
        if file and any(changed):
            # Freed pages and the write-ahead log still hold the old text.
            with closing(sqlite3.connect(file, timeout=_BUSY_SECONDS)) as raw:
                raw.executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")


def _file_of(db: Connection) -> str:
    """Empty for a server's database, and for one in memory, though its address looks like a file's."""
    return db.exec_driver_sql("PRAGMA database_list").all()[0].file if db.dialect.name == "sqlite" else ""


def _rewrite_column(
    db: Connection, column: sqlalchemy.Column, marks: Sequence[str], rewrite: Callable[[str], str]
) -> bool:
    table, changed = column.table, False
    for start in range(0, len(marks), _MARKS_A_QUERY):
        holds = (column.contains(mark, autoescape=True) for mark in marks[start : start + _MARKS_A_QUERY])
        for id_, text in db.execute(
            sqlalchemy.select(table.c.id, column).where(sqlalchemy.or_(*holds))
        ).all():
            if (now := rewrite(text)) != text:
                # Not if a live run has written it again meanwhile.
                db.execute(table.update().where(table.c.id == id_, column == text).values({column: now}))
                changed = True
    return changed
