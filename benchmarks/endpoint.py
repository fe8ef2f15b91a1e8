"""How full the VLM stage keeps an unreliable endpoint: python -m benchmarks.endpoint FOLDER

The server is the tests' own, on loopback: 2 s a reply, 10% throttled, 5% errors. The encoders are real.
"""

import tempfile
from pathlib import Path

import typer

from benchmarks.commands import machine, trimarf
from tests.endpoint_server import Server, unreliable
from trimarf_assets.lake import query
from trimarf_assets.lake.store import Lake

LATENCY = 2.0


def main(folder: Path, concurrency: int = 8, lake: Path | None = None) -> None:
    """LAKE, if given, already holds the folder's renders. Its captions are replaced."""
    with tempfile.TemporaryDirectory() as scratch, Server(unreliable(), LATENCY) as server:
        lake = lake or Path(scratch, "lake")
        named = {"model": "test", "base_url": server.url, "concurrency": concurrency}
        trimarf("run", folder, "--lake", lake, "--yes", *(f"--set=vlm.{k}={v}" for k, v in named.items()))
        db = query.connect(Lake(lake))
        objects = query.count(db, "objects")
        captioned = query.count(db, "captions ANTI JOIN pending USING (object_id)")
        [(stage,)] = db.execute("SELECT sum(seconds) FROM candidate_captions").fetchall()
    allowed = concurrency * stage / LATENCY
    print(f"\n{machine()}; {captioned} of {objects} objects captioned")
    print(
        f"{len(server.seen)} requests, {len(server.answered)} answered, at most {server.most_at_once} at once"
    )
    print(f"The VLM stage took {stage:.0f} s: {len(server.answered) / allowed:.0%} of what the limit allows")


if __name__ == "__main__":
    typer.run(main)
