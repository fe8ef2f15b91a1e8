"""Every reply that an endpoint has given a lake, and the ledger of what they cost.

It is SQLite, not Delta, because each reply is committed alone, the moment it arrives.
"""

import json
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cached_property
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from trimarf_assets.lake.store import Lake
from trimarf_assets.lake.table import FLOAT, INT, TEXT, Column, Table

SPENDING = Table(
    "spending",
    "What each run paid an endpoint for each partition, whether or not the captions are still in use.",
    (
        Column("run_id", TEXT, "The Dagster run."),
        Column("batch", TEXT, "The partition."),
        Column("requests", INT, "Requests that were answered."),
        Column("images", INT, "Images in them."),
        Column("input_tokens", INT, "As the endpoint reported them."),
        Column("output_tokens", INT, "As the endpoint reported them."),
        Column("cost", FLOAT, "US dollars. Null where no price is known."),
    ),
    key=("run_id", "batch"),
)

_SCHEMA = """
    PRAGMA secure_delete = ON;
    CREATE TABLE IF NOT EXISTS replies (key TEXT PRIMARY KEY, object_id TEXT, reply TEXT NOT NULL);
    CREATE INDEX IF NOT EXISTS replies_by_object ON replies (object_id);
    CREATE TABLE IF NOT EXISTS spending (
        run_id TEXT, batch TEXT, requests INT, images INT, input_tokens INT, output_tokens INT, cost REAL,
        dearest REAL, PRIMARY KEY (run_id, batch)
    );
    CREATE TABLE IF NOT EXISTS holds (id INTEGER PRIMARY KEY AUTOINCREMENT, amount REAL, expires REAL);
    CREATE TABLE IF NOT EXISTS pace (id INT PRIMARY KEY, next_start REAL);
"""


SUBJECT = ContextVar("SUBJECT", default="none")
"""The object that this thread's requests are about, so that its replies can be taken down with it."""
Usage = tuple[int, int, int, float | None]
"""Images, input tokens, output tokens and cost."""


def open_replies(lake: Lake, run_id: str = "", batch: str = "") -> "Replies":
    """A variant shares its lake's."""
    return (S3Replies if lake.place.is_remote else Replies)(lake, run_id, batch)


class Replies:
    """One run's handle on the cache and the ledger. Safe between threads and processes."""

    def __init__(self, lake: Lake, run_id: str, batch: str) -> None:
        self._file = lake.main.path / "replies" / "replies.sqlite"
        self._account = (run_id, batch)
        self._lock = threading.RLock()
        self._held: dict[int, FileLock] = {}

    def get(self, key: str, object_id: str) -> dict[str, Any] | None:
        with self._lock:
            rows = self._db.execute("SELECT reply FROM replies WHERE key = ?", (key,)).fetchall()
        return json.loads(rows[0][0]) if rows else None

    def forget(self, object_id: str) -> None:
        """Erase the replies that were asked for on this object's behalf."""
        if self._file.exists():
            with self._transaction() as db:
                db.execute("DELETE FROM replies WHERE object_id = ?", (object_id,))

    def spending(self) -> list[tuple]:
        """The rows of `SPENDING`."""
        if not self._file.exists():
            return []
        with self._lock:
            return self._db.execute(f"SELECT {', '.join(SPENDING.schema.names)} FROM spending").fetchall()

    @contextmanager
    def asking(self, key: str) -> Iterator[None]:
        """Keeps two workers from paying for one request. The system drops the lock if its holder dies."""
        # Keys share 4,096 files, so that the folder stays small.
        with FileLock(self._file.parent / "locks" / key[:3]):
            yield

    def record(self, key: str, object_id: str, reply: dict[str, Any], usage: Usage) -> None:
        """Keep a reply and book what it cost, both or neither."""
        with self._transaction() as db:
            db.execute("INSERT OR REPLACE INTO replies VALUES (?, ?, ?)", (key, object_id, json.dumps(reply)))
            self._book(db, usage)

    def _book(self, db: sqlite3.Connection, usage: Usage) -> tuple:
        """Returns this run's row of `SPENDING`."""
        return db.execute(
            f"""INSERT INTO spending VALUES (?, ?, 1, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET
                requests = requests + 1,
                images = images + excluded.images,
                input_tokens = input_tokens + excluded.input_tokens,
                output_tokens = output_tokens + excluded.output_tokens,
                cost = coalesce(cost + excluded.cost, cost, excluded.cost),
                dearest = max(coalesce(dearest, 0), coalesce(excluded.dearest, 0))
            RETURNING {", ".join(SPENDING.schema.names)}""",
            (*self._account, *usage, usage[-1]),
        ).fetchall()[0]

    def spent(self) -> float:
        with self._lock:
            return (
                self._spent_elsewhere()
                + self._db.execute("SELECT total(cost) FROM spending").fetchall()[0][0]
            )

    def _spent_elsewhere(self) -> float:
        """By runs that do not share this SQLite file."""
        return 0.0

    def dearest(self) -> float:
        """What the dearest reply cost in this run or, until it has had one, in the last run."""
        with self._lock:
            sql = "SELECT dearest FROM spending ORDER BY run_id = ? AND batch = ? DESC, rowid DESC LIMIT 1"
            rows = self._db.execute(sql, self._account).fetchall()
        return (rows[0][0] or 0.0) if rows else 0.0

    def hold(self, amount: float, budget: float, seconds: float) -> int | None:
        """Set money aside for a request, if it fits beside what is spent and what others hold.

        A hold lapses after `seconds`, or as soon as its process has died.
        """
        now = time.time()
        with self._transaction() as db:
            db.execute("DELETE FROM holds WHERE expires < ?", (now,))
            holds = db.execute("SELECT id, amount FROM holds").fetchall()
            if self.spent() + sum(held for _, held in holds) + amount > budget:
                for other, _ in holds:
                    with suppress(Timeout), self._holder(other).acquire(blocking=False):
                        db.execute("DELETE FROM holds WHERE id = ?", (other,))
                return None
            hold = db.execute("INSERT INTO holds VALUES (NULL, ?, ?)", (amount, now + seconds)).lastrowid
            assert hold is not None
            self._held[hold] = self._holder(hold)
            self._held[hold].acquire()
            return hold

    def _holder(self, hold: int) -> FileLock:
        """The system drops it if its holder dies."""
        return FileLock(self._file.parent / "locks" / f"hold-{hold}", thread_local=False)

    def release(self, hold: int) -> None:
        with self._transaction() as db:
            db.execute("DELETE FROM holds WHERE id = ?", (hold,))
            self._held.pop(hold).release()
            Path(self._holder(hold).lock_file).unlink(missing_ok=True)

    def book_start(self, interval: float) -> float:
        """Take the lake's next free moment to start a request. Returns the seconds until then."""
        now = time.time()
        with self._transaction() as db:
            start = max(now, db.execute("SELECT total(next_start) FROM pace").fetchall()[0][0])
            db.execute("INSERT OR REPLACE INTO pace VALUES (1, ?)", (start + interval,))
        return start - now

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._lock, self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield self._db

    @cached_property
    def _db(self) -> sqlite3.Connection:
        self._file.parent.mkdir(parents=True, exist_ok=True)
        db = sqlite3.connect(self._file, timeout=60, isolation_level=None, check_same_thread=False)
        db.executescript(_SCHEMA)
        return db


LEDGER_SECONDS = 5
"""How long other machines' spending may go unseen."""


class S3Replies(Replies):
    """The reply cache and the ledger of a lake on S3, where machines can't share an SQLite file.

    Each reply is an S3 object. Each run's totals are in the name of an empty one, so that a listing is the
    whole ledger. Holds on the budget and the rate limit stay with each machine.
    """

    def __init__(self, lake: Lake, run_id: str, batch: str) -> None:
        super().__init__(lake, run_id, batch)
        self._place = lake.main.place / "replies"
        self._entry: str | None = None
        self._others = (-float(LEDGER_SECONDS), 0.0)

    def get(self, key: str, object_id: str) -> dict[str, Any] | None:
        return json.loads((self._place / "objects" / object_id / key).read() or "null")

    def record(self, key: str, object_id: str, reply: dict[str, Any], usage: Usage) -> None:
        (self._place / "objects" / object_id / key).write(json.dumps(reply).encode())
        with self._transaction() as db:
            entry = ",".join(map(str, self._book(db, usage)))
            former, self._entry = self._entry, entry
        (self._place / "ledger" / entry).write(b"")
        if former:
            (self._place / "ledger" / former).delete()

    def forget(self, object_id: str) -> None:
        (self._place / "objects" / object_id).delete()

    def spending(self) -> list[tuple]:
        rows: list[tuple] = []
        for name in (self._place / "ledger").names():
            run_id, batch, *counts, cost = name.split(",")
            rows.append((run_id, batch, *map(int, counts), None if cost == "None" else float(cost)))
        # An entry that was superseded may not have been deleted yet.
        return list({row[:2]: row for row in sorted(rows, key=lambda row: row[2])}.values())

    def _spent_elsewhere(self) -> float:
        if time.monotonic() - self._others[0] >= LEDGER_SECONDS:
            here = {row[:2] for row in super().spending()}
            self._others = (
                time.monotonic(),
                sum(row[-1] or 0 for row in self.spending() if row[:2] not in here),
            )
        return self._others[1]
