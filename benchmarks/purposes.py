"""How often a query by purpose or attribute puts a fitting object first.

    python -m benchmarks.purposes LABELS LAKE

LABELS is a CSV file of `id` and `label`, and LAKE holds those objects with `id` for their `source_id`.
"""

import csv
from pathlib import Path

import typer
import yaml

from trimarf_assets.engine.lakes import follow_lake
from trimarf_assets.search.finding import search


def read_labels(path: Path) -> dict[str, str]:
    with path.open(encoding="utf-8", newline="") as file:
        return {row["id"]: row["label"].lower() for row in csv.DictReader(file)}


def main(labels: Path, lake: Path) -> None:
    known, opened = read_labels(labels), follow_lake(lake)
    fitting = yaml.safe_load(Path(__file__).with_name("queries.yaml").read_text(encoding="utf-8"))
    firsts = {text: known[search(opened, text, 1)[0]["source_id"]] for text in fitting}
    missed = {text: first for text, first in firsts.items() if first not in fitting[text]}
    for text, first in missed.items():
        print(f"{text}: {first}")
    print(f"a fitting object first: {len(fitting) - len(missed)} of {len(fitting)}")


if __name__ == "__main__":
    typer.run(main)
