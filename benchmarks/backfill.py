"""A scheduled backfill under faults, with real models: python -m benchmarks.backfill FOLDER

The folder's GLB files are served as Objaverse-XL from a loopback mirror, with some links dead and some
corrupt. The lake is on SeaweedFS, and `trimarf cluster` does the work. The model worker is killed in the
middle of a step, and S3 stops answering for a minute.

Needs `weed`, Postgres and Redis.
"""

import os
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import dagster as dg
import psutil
import typer

from benchmarks.commands import machine, trimarf
from tests.mirror import Mirror
from tests.s3_server import S3Server, free_ports
from trimarf_assets.engine.lakes import open_lake
from trimarf_assets.lake import query

LAKE = "s3://test/lake"
_TRIMARF = (sys.executable, "-m", "trimarf_assets")


def main(folder: Path, objects: int = 12) -> None:
    with (
        tempfile.TemporaryDirectory() as scratch,
        Mirror(Path(scratch, "mirror")) as mirror,
        S3Server(Path(scratch)) as s3,
    ):
        for number, path in enumerate(sorted(folder.glob("*.glb"))[:objects]):
            mirror.sketchfab(
                path.stem, path.read_bytes(), served={3: False, 5: b"corrupt"}.get(number % 6, True)
            )
        mirror.publish()
        os.environ.update(
            s3.environment,
            TRIMARF_MIRROR=mirror.url,
            TRIMARF_CACHE=f"{scratch}/cache",
            TRIMARF_OBJAVERSE=scratch,
        )
        trimarf("run", "objaverse-xl", "--lake", LAKE, "--until=objects")
        started = time.monotonic()
        stack = [
            subprocess.Popen(
                [*_TRIMARF, "cluster", "up", "--lake", LAKE, "--no-workers", f"--port={free_ports(1)[0]}"]
            )
        ]
        try:
            _until("the stack is up", lambda: list(Path(scratch).glob("cache/clusters/*/redis.conf")))
            exports = next(Path(scratch).glob("cache/clusters/*/env")).read_text().splitlines()
            os.environ.update(shlex.split(line)[1].split("=", 1) for line in exports)
            stack += [subprocess.Popen([*_TRIMARF, "cluster", "worker", queue]) for queue in ("cpu", "model")]
            _until("Dagster's tables exist", lambda: dg.DagsterInstance.get().get_daemon_heartbeats())
            subprocess.run(
                [
                    sys.executable,
                    "-m",
                    "dagster",
                    "schedule",
                    "start",
                    "backfill",
                    "-m",
                    "trimarf_assets.definitions",
                ],
                check=True,
            )

            _until("the views are embedded", lambda: _count("view_embeddings"))
            print("Killing the model worker, and stopping S3 for a minute.", flush=True)
            stack[-1].kill()
            stack.append(subprocess.Popen([*_TRIMARF, "cluster", "worker", "model"]))
            _until("a second run has written rows", lambda: _count("candidate_captions"))
            s3.process.send_signal(signal.SIGSTOP)
            time.sleep(60)
            s3.process.send_signal(signal.SIGCONT)
            _until("nothing is pending", lambda: not _count("pending"))
            runs = [
                (run.tags.get("trimarf/work"), run.status.value)
                for run in dg.DagsterInstance.get().get_runs()
            ]
        finally:
            for process in reversed(stack):
                process.terminate()
            psutil.wait_procs(psutil.Process().children(), timeout=30)
        ends = "(SELECT object_id FROM captions UNION ALL SELECT object_id FROM failures)"
        once = _count(f"(SELECT 1 FROM {ends} GROUP BY object_id HAVING count(*) = 1)")
        trimarf("status", "--lake", LAKE)
        print(f"\n{machine()}; {time.monotonic() - started:.0f} s; runs: {runs[::-1]}")
        print(f"{once} of {_count('objects')} objects are exactly once in captions or failures")


def _count(relation: str) -> int:
    return query.count(query.connect(open_lake(LAKE)), relation)


def _until(what: str, holds: Callable[[], object], seconds: float = 1200) -> None:
    deadline = time.monotonic() + seconds
    while not holds():
        if time.monotonic() > deadline:
            raise SystemExit(f"Gave up waiting until {what}.")
        time.sleep(3)
    print(f"Now {what}.", flush=True)


if __name__ == "__main__":
    typer.run(main)
