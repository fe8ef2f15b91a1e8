"""The objects of a benchmark, and their copies, which an export to train on must not hold."""

import os
from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa

from trimarf_assets.errors import TrimarfError
from trimarf_assets.lake import query
from trimarf_assets.lake.store import literal
from trimarf_assets.sources.addresses import is_remote
from trimarf_assets.sources.data_sets import read_ids
from trimarf_assets.sources.folder import composed

_NAMES = """
    SELECT object_id, nfc_normalize(lower(unnest([object_id, export_id, source_id, path, uri, sha256]))) AS id
    FROM objects
"""
_MAY_GET_ONE = "ANTI JOIN failures USING (object_id) ANTI JOIN stg_stranded USING (object_id)"


def lies_under(folder: Path | str) -> str:
    """A condition on `objects`. A text is an address."""
    separator = os.sep if isinstance(folder, Path) else "/"
    return f"starts_with(uri, {literal(str(folder).rstrip(separator) + separator)})"


def bar(db: query.Connection, benchmarks: Sequence[str]) -> list[str]:
    """Makes the table `barred`, of object ids. Returns what the user should know."""
    db.execute("CREATE TEMP TABLE named (object_id VARCHAR)")
    notes = [note for benchmark in benchmarks for note in _name(db, benchmark)]
    waiting = "named ANTI JOIN stg_groups USING (object_id)"
    if pending := query.count(db, f"{waiting} {_MAY_GET_ONE}"):
        raise TrimarfError(
            f"{pending:,} of the objects to exclude have no group yet, so their copies are unknown. "
            "`trimarf run --until groups` finds them."
        )
    if failed := query.count(db, waiting):
        notes.append(f"{failed:,} of the objects to exclude could not be read, so their copies are unknown.")
    db.execute("""
        CREATE TEMP TABLE barred AS FROM named UNION
        SELECT object_id FROM stg_groups
        WHERE group_id IN (SELECT group_id FROM stg_groups SEMI JOIN named USING (object_id))
    """)
    return notes


def _name(db: query.Connection, benchmark: str) -> list[str]:
    path = Path(benchmark).expanduser().resolve()
    places = f"{literal(benchmark)}, {literal(str(path))}"
    sources = f"SELECT source FROM sources WHERE source = {literal(benchmark)} OR location IN ({places})"
    # A folder may be a part of one source, or hold several.
    inside = lies_under(benchmark if is_remote(benchmark) else path)
    own = f"objects WHERE source IN ({sources}) OR {inside}"
    if query.count(db, f"({sources})") or query.count(db, own):
        db.execute(f"INSERT INTO named SELECT object_id FROM {own}")
        return []
    if not path.is_file():
        raise TrimarfError(
            f"--exclude: {benchmark} is neither a source or folder of the lake nor a file of ids. "
            "To exclude a folder of models, first add it: trimarf run FOLDER --until groups"
        )
    wanted = {composed(id_): written for id_, written in read_ids(path).items()}
    db.register("listed", pa.table({"id": pa.array(list(wanted), pa.string())}))
    found = db.sql(f"FROM ({_NAMES}) SEMI JOIN listed USING (id)").to_arrow_table()
    if not len(found):
        raise TrimarfError(f"--exclude: the lake has none of the objects that {benchmark} lists.")
    db.register("found", found)
    db.execute("INSERT INTO named SELECT DISTINCT object_id FROM found")
    if unknown := sorted(wanted.keys() - set(found["id"].to_pylist())):
        return [
            f"The lake lacks {len(unknown):,} of the objects in {benchmark}, such as {wanted[unknown[0]]}. "
            "Their copies can't be found until they are added."
        ]
    return []
