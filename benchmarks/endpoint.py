"""How full the VLM stage keeps an unreliable endpoint.

The server is the tests' own, on loopback: 2 s a reply, 10% throttled, 5% errors. The encoders are real.
"""

from collections.abc import Iterator

from benchmarks.bench import Bench, Figure, rows
from benchmarks.commands import trimarf
from benchmarks.runs import stage_seconds
from tests.endpoint_server import Server, unreliable

LATENCY, CONCURRENCY = 2.0, 8


def unreliable_endpoint(bench: Bench) -> Iterator[Figure]:
    count, lake = bench.sizes.endpoint, bench.lake("endpoint")
    with Server(unreliable(), LATENCY) as server:
        named = {"model": "test", "base_url": server.url, "concurrency": CONCURRENCY}
        settings = (f"--set=vlm.{key}={value}" for key, value in named.items())
        run = trimarf("run", bench.folder(count), "--lake", lake, "--yes", *settings)
    assert len(rows(lake, "SELECT 1 FROM captions")) == count
    allowed = CONCURRENCY * stage_seconds(lake)["candidate_captions"] / LATENCY
    yield f"endpoint, {count} objects", run.seconds / count, "s an object"
    yield (
        "endpoint: answered requests, of what the concurrency allows",
        100 * len(server.answered) / allowed,
        "%",
    )
    yield "endpoint: peak memory", run.peak_gb, "GB"
