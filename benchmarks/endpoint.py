"""Whole runs whose VLM is an endpoint. It is the tests' server, on loopback, and takes 2 s over a reply."""

from collections.abc import Iterator
from pathlib import Path

from loky import cpu_count

from benchmarks.bench import Bench, Figure, rows
from benchmarks.commands import Measured, trimarf
from tests.endpoint_server import Server, unreliable

LATENCY, CONCURRENCY = 2.0, 8
_FEW = 2
"""Requests at once, with which the endpoint is slower than a small machine."""


def endpoint(bench: Bench) -> Iterator[Figure]:
    """How near a run comes to its slowest resource, and what it costs this machine."""
    count, cpu = bench.sizes.endpoint, {}
    for concurrency in (CONCURRENCY, _FEW):
        title, lake = (
            f"endpoint, {count} objects, {concurrency} at once",
            bench.lake(f"endpoint-{concurrency}"),
        )
        with Server(latency=LATENCY) as server:
            run = _run(bench, lake, server, concurrency)
        assert len(rows(lake, "SELECT 1 FROM captions")) == count
        cpu[concurrency] = run.cpu_seconds / count
        cores, replies = run.cpu_seconds / cpu_count(), len(server.answered) * LATENCY / concurrency
        yield title, run.seconds, "s"
        yield f"{title}: the cores alone", cores, "s"
        yield f"{title}: the endpoint alone", replies, "s"
        yield f"{title} / the slower", run.seconds / max(cores, replies), "x"
        yield f"{title}: peak memory", run.peak_gb, "GB"
    yield "endpoint: CPU time", cpu[CONCURRENCY], "s an object"
    if bench.earlier:
        with Server(latency=LATENCY) as server:
            run = _run(bench, bench.lake("endpoint-earlier"), server, CONCURRENCY, bench.earlier)
        yield "endpoint, earlier release", run.seconds, "s"
        yield "endpoint: CPU time, earlier release", run.cpu_seconds / count, "s an object"
        yield "endpoint: CPU time / the earlier release's", cpu[CONCURRENCY] * count / run.cpu_seconds, "x"


def unreliable_endpoint(bench: Bench) -> Iterator[Figure]:
    """How full the server is kept when 10% of its replies are throttles, and 5% errors."""
    with Server(unreliable(), LATENCY) as server:
        _run(bench, bench.lake("unreliable"), server, _FEW)
    allowed = _FEW * (max(seen.ended for seen in server.seen) - server.seen[0].started) / LATENCY
    yield (
        "unreliable endpoint: answered, of what the concurrency allows",
        100 * len(server.answered) / allowed,
        "%",
    )


def _run(bench: Bench, lake: Path, server: Server, concurrency: int, release: Path | None = None) -> Measured:
    named = {"model": "test", "base_url": server.url, "concurrency": concurrency}
    settings = (f"--set=vlm.{key}={value}" for key, value in named.items())
    return trimarf(
        "run", bench.folder(bench.sizes.endpoint), "--lake", lake, "--yes", *settings, release=release
    )
