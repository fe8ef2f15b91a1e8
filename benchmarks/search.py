"""How often a label finds its own object: python -m benchmarks.search CORPUS LAKE

LAKE holds the corpus's objects. Where two of them share a label, either counts.
"""

import csv
from pathlib import Path

import typer

from trimarf_assets.engine.lakes import follow_lake
from trimarf_assets.lake import query
from trimarf_assets.search.finding import by_text


def main(corpus: Path, lake: Path) -> None:
    with (corpus / "manifest.csv").open(encoding="utf-8", newline="") as file:
        by_digest = {row["sha256"]: row["label"] for row in csv.DictReader(file) if row["set"] == "objects"}
    opened = follow_lake(lake)
    objects = query.connect(opened).execute("SELECT object_id, sha256 FROM objects").fetchall()
    labels = {object_id: by_digest[digest] for object_id, digest in objects if by_digest.get(digest)}
    found = [[labels.get(hit) == label for hit in by_text(opened, label, 3)] for label in labels.values()]
    for name, places in (("first", 1), ("in the top three", 3)):
        print(f"{name}: {sum(any(hits[:places]) for hits in found)} of {len(found)}")


if __name__ == "__main__":
    typer.run(main)
