"""Bringing a stored lake to what the declarations say, and saving its settings.

Each step is one Delta commit, which may be repeated or raced. The row of settings comes last, so a lake whose
row names the present layout has all its tables and columns.
"""

from collections.abc import Collection
from datetime import UTC, datetime

import pyarrow as pa

from trimarf_assets.lake.schemas import SETTINGS
from trimarf_assets.lake.state import State, state_of
from trimarf_assets.lake.store import Lake, on_conflict
from trimarf_assets.settings import Settings


def upgrade(lake: Lake, settings: Settings | None = None, redo: Collection[str] = ()) -> None:
    """With `settings` it also makes them the lake's, and creates the lake if need be.

    `redo` names stages whose old rows are to count as done no longer. Writes nothing if nothing changes.
    """
    state = lake.state_if_any() if settings else lake.state()
    if state is None:
        lake.claim_folder()
    if not (state and state.is_stored):
        for table in lake.layout.tables.values():
            lake.writable(table)
    elif state.changed(settings or state.settings, redo).is_stored:
        return
    _append(lake, settings, redo)


@on_conflict
def _append(lake: Lake, settings: Settings | None, redo: Collection[str]) -> None:
    """From the row that is last now, so that an upgrade never undoes a change that got in first."""
    snapshot = lake.writable(SETTINGS)
    last = lake.last_settings(snapshot)
    if last:
        before = state_of(last, lake.layout)
        state = before.changed(settings or before.settings, redo)
    else:
        assert settings is not None
        state = State(lake.layout, settings)
    if not state.is_stored:
        number = last["number"] + 1 if last else 1
        row = state.as_row() | {"number": number, "changed_at": datetime.now(UTC)}
        lake.overwrite(SETTINGS, pa.Table.from_pylist([row], SETTINGS.schema), f"number = {number}", snapshot)
