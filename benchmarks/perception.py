"""How often `ask` names the corpus's objects.

python -m benchmarks.perception CORPUS [--lake LAKE] [--sample 85]

Without a lake it asks about the files, with the stock VLM. With one that holds the corpus it asks about the
lake's objects, with its adapter. The half on which no recipe was tuned comes first. The adapter's other
figures are those of `trimarf train --evaluate`.
"""

import csv
import os
from pathlib import Path
from tempfile import TemporaryDirectory

import typer
import yaml

from trimarf_assets.ask.asking import Asker
from trimarf_assets.engine.lakes import open_lake
from trimarf_assets.evaluation.metrics import names_it, share

_QUESTION = "What is this?"


def main(corpus: Path, lake: Path | None = None, sample: int = 170) -> None:
    with (corpus / "manifest.csv").open(encoding="utf-8", newline="") as file:
        rows = sorted(
            (row for row in csv.DictReader(file) if row["set"] == "objects"), key=lambda r: r["path"]
        )
    synonyms = yaml.safe_load(Path(__file__).with_name("synonyms.yaml").read_text(encoding="utf-8"))
    named, strictly = [], []
    with TemporaryDirectory() as scratch:
        os.environ["TRIMARF_CACHE"] = scratch
        asker = Asker(open_lake(lake or Path(scratch, "no-lake")))
        for row in [row for row in rows[1::2] + rows[::2] if row["label"]][:sample]:
            path = corpus / row["path"]
            text = (asker.ask(path.stem, _QUESTION) if lake else asker.ask_file(path, _QUESTION)).text
            named.append(names_it(text, row["label"], synonyms.get(row["label"], [])))
            strictly.append(names_it(text, row["label"]))
            print(f"{'right' if named[-1] else 'wrong'}\t{row['label']}\t{text!r}", flush=True)
    for what, hits in (("Named", named), ("Without synonyms", strictly)):
        found = share(hits)
        print(f"{what}: {found.value:.0%} ({found.low:.0%} to {found.high:.0%}) of {found.objects}")


if __name__ == "__main__":
    typer.run(main)
