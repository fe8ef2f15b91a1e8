"""`default` end to end against the plain recipe, in one run: python -m benchmarks.speed FOLDER"""

import statistics
import tempfile
from pathlib import Path

import typer

from benchmarks.commands import machine, trimarf
from benchmarks.plain_recipe import seconds_per_view
from trimarf_assets.lake import query
from trimarf_assets.lake.store import Lake
from trimarf_assets.models.device import placement

PAPER_VIEWS = 6


def main(folder: Path, plain_views: int = PAPER_VIEWS, keep: Path | None = None) -> None:
    """The plain recipe is timed on PLAIN_VIEWS views, each of another object. KEEP is a new lake to leave."""
    with tempfile.TemporaryDirectory() as scratch:
        lake, axes = keep or Path(scratch, "lake"), Path(scratch, "axes")
        cold = trimarf("run", folder, "--lake", lake)
        idle = trimarf("run", folder, "--lake", lake)
        status = trimarf("status", "--lake", lake)
        sql = trimarf("sql", "SELECT count(*) FROM captions", "--lake", lake)
        db = query.connect(Lake(lake))
        objects = query.count(db, "captions")
        stages = db.execute(
            "SELECT stage, sum(seconds) FROM stg_stage_rows GROUP BY ALL ORDER BY 2 DESC"
        ).fetchall()
        trimarf(
            "run", folder, "--lake", axes, "--profile", "paper", "--until", "renders", "--limit", plain_views
        )
        views = query.rows(
            query.connect(Lake(axes)),
            "SELECT image, view FROM renders WHERE NOT blank "
            f"QUALIFY dense_rank() OVER (ORDER BY view) % {PAPER_VIEWS} "
            f"= dense_rank() OVER (ORDER BY object_id) % {PAPER_VIEWS}",
        )
    timed = seconds_per_view([row["image"] for row in views], [row["view"] for row in views])
    plain, ours = PAPER_VIEWS * statistics.mean(timed), cold.seconds / objects
    print(f"\n{machine()}, {placement().dtype}; {objects} objects")
    print(f"default: {ours:.2f} s an object, start-up included; peak {cold.peak_gb:.1f} GB")
    print("  " + ", ".join(f"{stage} {seconds / objects:.2f}" for stage, seconds in stages))
    print(f"plain recipe: {plain:.0f} s an object, its VLM calls alone, from {len(timed)} views")
    print(f"ratio: {plain / ours:.1f}x")
    print(
        f"run with nothing to do {idle.seconds:.1f} s, status {status.seconds:.1f} s, sql {sql.seconds:.1f} s"
    )


if __name__ == "__main__":
    typer.run(main)
