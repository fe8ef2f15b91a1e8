"""How well the Sweet Home 3D objects are sorted into closed lists: python -m benchmarks.taxonomy LABELS LAKE

LABELS is their catalog, a CSV file of `id` and `label`. LAKE holds them, and gains a field for each list.
"""

import re
from pathlib import Path

import typer
import yaml

import trimarf_assets
from benchmarks.purposes import read_labels


def main(labels: Path, lake: Path) -> None:
    known = read_labels(labels)
    lists = yaml.safe_load(Path(__file__).with_name("taxonomies.yaml").read_text(encoding="utf-8"))
    trimarf_assets.run(lake=lake, settings={"fields": {name: list(own) for name, own in lists.items()}})
    for name, patterns in lists.items():
        answers = trimarf_assets.connect(lake).sql(f"SELECT source_id, {name} FROM captions").fetchall()
        right = [answer == _truth(known[id_], patterns) for id_, answer in answers if id_ in known]
        print(f"{name}: {sum(right)} of {len(right)}")


def _truth(label: str, patterns: dict[str, str]) -> str:
    return next((value for value, pattern in patterns.items() if re.fullmatch(pattern, label)), "other")


if __name__ == "__main__":
    typer.run(main)
