"""Whole runs, started as users start them."""

import json
import statistics
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from benchmarks import quality
from benchmarks.bench import Bench, Figure, rows
from benchmarks.commands import measure, trimarf
from trimarf_assets.engine.lakes import open_lake


def from_cold(bench: Bench) -> Iterator[Figure]:
    """Medians. The releases take turns, so that they meet the same machine."""
    releases = {"": None} | ({", earlier release": bench.earlier} if bench.earlier else {})
    for title, command in {"one object": ("run", bench.folder(1)), "search": ("search", "a chair")}.items():
        turns = [
            [
                trimarf(*command, "--lake", bench.lake(f"cold-{turn}-{number}"), release=release)
                for number, release in enumerate(releases.values())
            ]
            for turn in range(bench.sizes.cold)
        ]
        for clock, suffix in (("seconds", ""), ("cpu_seconds", ": CPU time")):
            medians = [
                statistics.median(getattr(run, clock) for run in own) for own in zip(*turns, strict=True)
            ]
            for name, took in zip(releases, medians, strict=True):
                yield f"{title} from cold{suffix}{name}", took, "s"
            if bench.earlier:
                yield f"{title} from cold{suffix} / the earlier release's", medians[0] / medians[1], "x"


def default(bench: Bench) -> Iterator[Figure]:
    for count in bench.sizes.runs:
        folder, lake = bench.folder(count), bench.lake(str(count))
        cold = trimarf("run", folder, "--lake", lake)
        yield f"run from cold, {count} objects", cold.seconds, "s"
        yield f"run from cold, {count} objects: peak memory", cold.peak_gb, "GB"
    yield "objects captioned", (captioned := len(rows(lake, "SELECT 1 FROM captions"))), ""
    yield "default", cold.seconds / captioned, "s an object"
    if bench.earlier:
        earlier = trimarf("run", folder, "--lake", bench.lake("earlier"), release=bench.earlier)
        yield f"run from cold, {count} objects, earlier release", earlier.seconds, "s"
        yield f"run from cold, {count} objects / the earlier release's", cold.seconds / earlier.seconds, "x"
    stages = stage_seconds(lake)
    yield from (
        (f"default: {stage}", seconds / captioned, "s an object") for stage, seconds in stages.items()
    )
    yield "Dagster, Delta and all else outside the stages", 100 * (1 - stages.total() / cold.seconds), "%"
    yield from quality.named(bench.corpus, lake)


def idle(bench: Bench) -> Iterator[Figure]:
    folder, lake = bench.folder(bench.sizes.runs[-1]), finished(bench)
    importing = [sys.executable, "-c", "import dagster"]
    pairs = [(trimarf("run", folder, "--lake", lake), measure(*importing)) for _ in range(3)]
    took, dagster = (statistics.median(run.seconds for run in same) for same in zip(*pairs, strict=True))
    yield "run with nothing to do", took, "s"
    yield "run with nothing to do: peak memory", pairs[0][0].peak_gb, "GB"
    yield "import dagster", dagster, "s"
    yield "run with nothing to do / import dagster", took / dagster, "x"


def paper(bench: Bench) -> Iterator[Figure]:
    count, lake = bench.sizes.paper, bench.lake("paper")
    cold = trimarf("run", bench.folder(count), "--lake", lake, "--profile", "paper")
    yield "paper", cold.seconds / count, "s an object"
    yield "paper: candidate_captions", stage_seconds(lake)["candidate_captions"] / count, "s an object"
    [written] = rows(
        lake, "SELECT sum(output_tokens) / count(DISTINCT (object_id, view)) AS n FROM candidate_captions"
    )
    yield "paper: tokens written", written["n"], "a view"
    yield "paper: peak memory", cold.peak_gb, "GB"


def partition(bench: Bench) -> Iterator[Figure]:
    """Through Dagster's own command, as a deployment would start it."""
    from trimarf_assets.orchestration.instance import home

    count = bench.sizes.partition
    lake = bench.prepared(count, "default", "objects")
    [row] = rows(lake, "SELECT DISTINCT batch FROM objects")
    job = ("job", "execute", "-m", "trimarf_assets.definitions", "-j", "caption")
    tags = ("--tags", json.dumps({"dagster/partition": row["batch"]}))
    places = {"TRIMARF_LAKE": str(lake), "DAGSTER_HOME": str(home(open_lake(lake)))}
    run = measure(sys.executable, "-m", "dagster", *job, *tags, **places)
    assert len(rows(lake, "SELECT 1 FROM captions")) == count
    yield f"a Dagster partition of {count} objects", run.seconds, "s"
    yield f"a Dagster partition of {count} objects: peak memory", run.peak_gb, "GB"


def finished(bench: Bench) -> Path:
    """The lake of the largest run."""
    count = bench.sizes.runs[-1]
    if not (lake := bench.lake(str(count))).exists():
        trimarf("run", bench.folder(count), "--lake", lake)
    return lake


def stage_seconds(lake: Path) -> Counter[str]:
    """Each stage's own work, but not finding, reading or committing rows."""
    from trimarf_assets.engine.lakes import STAGES
    from trimarf_assets.orchestration.instance import lake_instance

    with lake_instance(open_lake(lake)) as (instance, _):
        events = {key.path[-1]: key for key in instance.all_asset_keys()}
        return Counter(
            {
                stage: sum(
                    record.asset_materialization.metadata["compute_seconds"].value
                    for record in instance.fetch_materializations(events[stage], limit=1000).records
                )
                for stage in STAGES
                if stage in events
            }
        )
