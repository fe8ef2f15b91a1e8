"""A lake the size of Objaverse-XL, from a generated index in the real schema: python -m benchmarks.scale

Cataloguing, a refresh, `status`, and one partition's run beside the same run in an empty lake.
"""

import os
import tempfile
from pathlib import Path

import duckdb
import typer

from benchmarks.commands import machine, trimarf
from trimarf_assets.engine.lakes import open_lake
from trimarf_assets.lake import query
from trimarf_assets.lake.store import literal
from trimarf_assets.shipped import RESOURCES

_ROWS = """
    SELECT
        printf('https://github.com/org%d/repo%d/blob/%s/assets/models/prop_%d.%s', n // 400, n // 20,
            sha1((n // 20)::VARCHAR), n, kind) AS fileIdentifier,
        'github' AS source,
        [NULL, 'MIT License', 'Apache License 2.0'][n % 3 + 1] AS license,
        kind AS fileType,
        sha256((n - n % 20 // 19)::VARCHAR) AS sha256,
        '{{}}' AS metadata
    FROM (SELECT range AS n, ['obj', 'fbx', 'glb', 'stl'][n // 20 % 4 + 1] AS kind FROM range({rows}))
"""


def main(rows: int = 10_000_000, new: int = 5000, until: str = "captions") -> None:
    with tempfile.TemporaryDirectory() as scratch:
        index, lake = Path(scratch, "github", "github.parquet"), Path(scratch, "lake")
        index.parent.mkdir()
        os.environ["TRIMARF_OBJAVERSE"] = scratch
        lines = [f"\n{machine()}; {rows:,} rows"]
        for title, size in (("catalog", rows), (f"refresh with {new:,} new rows", rows + new)):
            duckdb.execute(
                f"SET enable_progress_bar = false; COPY ({_ROWS.format(rows=size)}) TO {literal(str(index))}"
            )
            took = trimarf("run", "objaverse-xl:origin=github", "--lake", lake, "--until", "objects")
            objects = query.count(query.connect(open_lake(lake)), "objects")
            lines.append(f"{title}: {took.seconds:.0f} s, {took.peak_gb:.1f} GB; {objects:,} objects")
        lines.append(f"files that the refresh wrote: {_files_of_last_commit(lake)}")
        lines.append(f"status: {trimarf('status', '--lake', lake).seconds:.1f} s")
        size = sum(path.stat().st_size for path in (lake / "objects").rglob("*.parquet"))
        lines.append(f"the catalog takes {size / 1e9:.1f} GB")
        large, empty = (_partition_seconds(place, until) for place in (lake, Path(scratch, "empty")))
        lines.append(
            f"one partition's run: {large:.0f} s, against {empty:.0f} s in an empty lake "
            f"({large / empty:.2f}x)"
        )
    print("\n".join(lines))


def _files_of_last_commit(lake: Path) -> int:
    return next(iter(open_lake(lake).delta("objects").history(1)))["operationMetrics"]["num_added_files"]


def _partition_seconds(lake: Path, until: str) -> float:
    """The samples' `caption` run, as Dagster timed it."""
    import dagster as dg

    from trimarf_assets.orchestration.instance import lake_instance

    trimarf("run", RESOURCES / "samples", "--lake", lake, "--until", until)
    with lake_instance(open_lake(lake)) as (instance, _):
        [run] = instance.get_run_records(dg.RunsFilter(job_name="caption"))
    return run.end_time - run.start_time


if __name__ == "__main__":
    typer.run(main)
