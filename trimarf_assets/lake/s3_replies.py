"""The reply cache and the ledger of a lake on S3, where machines can't share an SQLite file.

Each reply is an S3 object. Each run's totals are in the name of an empty one, so that a listing is the
whole ledger. Holds on the budget and the rate limit stay with each machine.
"""

import json
import time
from typing import Any

from trimarf_assets.lake.replies import Replies, Usage
from trimarf_assets.lake.store import Lake

LEDGER_SECONDS = 5
"""How long other machines' spending may go unseen."""


class S3Replies(Replies):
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
