"""Writes docs/columns.md from the tables' declarations and the SQL models' comments."""

import tempfile
from collections.abc import Iterable
from pathlib import Path

from trimarf_assets.engine.lakes import LAYOUT, open_lake
from trimarf_assets.lake.columns import Dictionary
from trimarf_assets.lake.table import BOOKKEEPING, Column

PAGE = Path(__file__).parents[1] / "docs" / "columns.md"

_OPENING = """<!-- Written by tools/write_columns_page.py. Change the declarations, and run it again. -->
# Columns

What each column of each view and table means. Most work needs only `captions` and `traits`.
`trimarf columns TABLE` prints the same for your own lake, with your fields and your manifests' columns.
"""
_BOOKKEEPING = """Each stage's table also has these columns. `error_kind` and `error` are only in the
schema `raw`, which holds the tables as stored."""


def page() -> str:
    with tempfile.TemporaryDirectory() as nowhere:
        dictionary = Dictionary.of(open_lake(nowhere))
        about = dictionary.contents()
        columns = {name: dictionary.columns(name) for name in about}
    shared = {column.name for column in BOOKKEEPING}
    for name in LAYOUT.stages:
        columns[name] = [column for column in columns[name] if column.name not in shared]
    parts = {
        "Views": [name for name in about if name not in LAYOUT.tables],
        "The stages' tables": list(LAYOUT.stages),
        "Other tables": [name for name in about if name in LAYOUT.tables and name not in LAYOUT.stages],
    }
    lines = [_OPENING]
    lines += [f"- {title}: {', '.join(f'[`{n}`](#{n})' for n in names)}" for title, names in parts.items()]
    for title, names in parts.items():
        lines += ["", f"## {title}"]
        if names[0] in LAYOUT.stages:
            lines += ["", _BOOKKEEPING, "", *_table(BOOKKEEPING)]
        for name in names:
            lines += ["", f"### {name}", "", about[name], "", *_table(columns[name])]
    return "\n".join(lines) + "\n"


def _table(columns: Iterable[Column]) -> list[str]:
    rows = ((c.name, c.type, c.description.replace("|", "\\|")) for c in columns)
    return ["| Column | Type | Meaning |", "|---|---|---|", *("| `{}` | {} | {} |".format(*r) for r in rows)]


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
