"""What users wait for besides a run: SQL, status, search, export and the review page, small and large."""

import re
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from benchmarks import commands
from benchmarks.bench import Figure
from benchmarks.generated_lake import generate
from tests.browser import chromium
from trimarf_assets.lake import sql_models

_TRIMARF = (sys.executable, "-m", "trimarf_assets")
_PRESSES, _SECONDS_A_PRESS = 40, 0.3
# From the key to the first frame after the next object's views are decoded.
_NEXT_OBJECT = """async () => {
    const id = document.querySelector("#source-id");
    const changed = new Promise((done) => new MutationObserver(done).observe(id, { childList: true }));
    const started = performance.now();
    document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "a", bubbles: true }));
    await changed;
    await Promise.all([...document.querySelectorAll("#object .looks img")].map((view) => view.decode()));
    await new Promise(requestAnimationFrame);
    return performance.now() - started;
}"""


def measure(small: Path, scratch: Path, large: int | Path = 1_000_000) -> Iterator[Figure]:
    """`large` is how many captions to generate, or a lake that was generated before. That gets decisions."""
    small = shutil.copytree(small, scratch / "lake-small")
    yield from _starts(small)
    yield from _uses("small lake", small, scratch)
    if isinstance(large, int):
        generate(small, scratch / "lake-large", large)
        large = scratch / "lake-large"
    shutil.rmtree(large / "derived", ignore_errors=True)
    yield "large lake: first query of captions", _sql(large, "SELECT count(*) FROM captions"), "s"
    yield "large lake: first query of all other marts", sum(_marts(large).values()), "s"
    yield "large lake: first search", _seconds(*_TRIMARF, "search", "a chair", "--lake", large), "s"
    yield "large lake: first status", _seconds(*_TRIMARF, "status", "--lake", large), "s"
    yield from _uses("large lake", large, scratch)


def _starts(lake: Path) -> Iterator[Figure]:
    """Medians of turns taken in rotation, so that all meet the same machine."""
    sql = (*_TRIMARF, "sql", "--lake", lake)
    timed = {
        "import duckdb, deltalake": (sys.executable, "-c", "import duckdb, deltalake"),
        "--help": (*_TRIMARF, "--help"),
        "sql on a table": (*sql, "SELECT count(*) FROM objects"),
        "sql on captions": (*sql, "SELECT source_id, caption FROM captions LIMIT 5"),
    }
    turns = [[_seconds(*command) for command in timed.values()] for _ in range(9)]
    medians = [statistics.median(times) for times in zip(*turns, strict=True)]
    for name, seconds in zip(timed, medians, strict=True):
        yield name, seconds, "s"
        if seconds is not medians[0]:
            yield f"{name} / that import", seconds / medians[0], "x"


def _uses(title: str, lake: Path, scratch: Path) -> Iterator[Figure]:
    marts = _marts(lake)
    yield f"{title}: sql, median mart", statistics.median(marts.values()), "s"
    slowest = max(marts, key=marts.__getitem__)
    yield f"{title}: sql, slowest mart ({slowest})", marts[slowest], "s"
    yield f"{title}: status", _seconds(*_TRIMARF, "status", "--lake", lake), "s"
    for name, arguments in {
        "search, from cold": ("search", "a chair"),
        "export": ("export", scratch / f"{title}.parquet"),
    }.items():
        took = commands.trimarf(*arguments, "--lake", lake)
        yield f"{title}: {name}", took.seconds, "s"
        yield f"{title}: {name}, peak memory", took.peak_gb, "GB"
    yield from _page(title, lake)


def _marts(lake: Path) -> dict[str, float]:
    """Each mart's first hundred rows, in a new process."""
    marts = [name for name, model in sql_models.models().items() if model.layer == "marts"]
    return {name: _sql(lake, f"FROM {name} LIMIT 100") for name in marts}


def _page(title: str, lake: Path) -> Iterator[Figure]:
    with _server(lake) as url, chromium(url) as tab:

        def asked(name: str, **body: str) -> Any:
            return tab.request.post(url.replace("/?", f"/api/{name}?"), data=body, timeout=0).json()

        def opened() -> None:
            tab.goto(url)
            tab.locator("#object").wait_for()

        def searched(text: str) -> float:
            return _timed(lambda: asked("objects", like=text, status=""))

        yield f"{title}: review page, first object", _timed(opened), "s"
        waits = []
        waiting = asked("total", status="review")
        for _ in range(min(_PRESSES, waiting - 1)):
            time.sleep(_SECONDS_A_PRESS)
            waits.append(tab.evaluate(_NEXT_OBJECT))
        if waits:
            yield f"{title}: review page, next object, median", statistics.median(waits), "ms"
            yield f"{title}: review page, next object, slowest", max(waits), "ms"
        searched("a first text, which loads the encoder")
        times = [searched(text) for text in ("a chair", "something to drink from", "a red vehicle")]
        yield f"{title}: search, once loaded", statistics.median(times), "s"


@contextmanager
def _server(lake: Path) -> Iterator[str]:
    command = (*_TRIMARF, "review", "--lake", lake, "--port=0", "--reviewer=benchmark")
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            yield re.search(r"http://\S+", server.stderr.readline())[0]
        finally:
            server.terminate()


def _sql(lake: Path, query: str) -> float:
    return _seconds(*_TRIMARF, "sql", query, "--lake", lake, "--format", "csv")


def _seconds(*command: object) -> float:
    return _timed(lambda: subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL))


def _timed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started
