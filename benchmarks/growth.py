"""What ten times the input costs: python -m benchmarks.growth

Each figure is the CPU time of this process, with every library loaded beforehand. It exits 1 if ten times
the ZIP members, sources or cached downloads costs over twelve times the time.
"""

import os
import tempfile
import time
import zipfile
from collections.abc import Callable
from pathlib import Path

import typer

from benchmarks.commands import machine
from trimarf_assets.engine.lakes import open_lake
from trimarf_assets.lake.upgrade import upgrade
from trimarf_assets.settings.changes import change
from trimarf_assets.sources import cache
from trimarf_assets.sources.catalog import update_catalog
from trimarf_assets.sources.spec import parse
from trimarf_assets.sources.survey import Survey

MOST = 12
_CHUNK = 32


def _model(number: int) -> str:
    return f"v 0 0 0\nv 1 0 0\nv 0 {number + 1} 0\nf 1 2 3\n"


def _catalogue(folder: Path, sources: list[Path]) -> Callable[[], None]:
    """First the new sources, then a refresh that finds nothing new."""
    upgrade(lake := open_lake(folder / "lake"), change(None))

    def both() -> None:
        for named in (sources, []):
            specs = [parse(str(source)) for source in named]
            update_catalog(lambda specs=specs: Survey(lake, lake.state(), specs))

    return both


def zip_members(folder: Path, size: int) -> Callable[[], None]:
    with zipfile.ZipFile(folder / "pack.zip", "w") as archive:
        for number in range(size):
            archive.writestr(f"{number // 10}/{number}.obj", _model(number))
    return _catalogue(folder, [folder / "pack.zip"])


def single_file_sources(folder: Path, size: int) -> Callable[[], None]:
    files = [folder / str(number) / "models" / "model.obj" for number in range(size)]
    for number, file in enumerate(files):
        file.parent.mkdir(parents=True)
        file.write_text(_model(number))
    return _catalogue(folder, files)


def _downloads(folder: Path, size: int, room: int) -> Callable[[], None]:
    """As a step fills the cache, a chunk at a time, but for the network. Each object is one byte."""
    os.environ.update(TRIMARF_CACHE=str(folder), TRIMARF_CACHE_GB=str(room / 1e9))

    def fill() -> None:
        for start in range(0, size, _CHUNK):
            with cache.held(map(str, range(start, min(size, start + _CHUNK)))) as entries:
                for name, entry in entries.items():
                    entry.root.mkdir(parents=True)
                    (entry.root / "model.glb").write_bytes(b"x")
                    entry.seal(name)
            cache.trim()

    return fill


PARTS: dict[str, tuple[Callable[[Path, int], Callable[[], None]], int]] = {
    "ZIP members": (zip_members, 1000),
    "single-file sources": (single_file_sources, 100),
    "cached downloads": (lambda folder, size: _downloads(folder, size, room=2 * size), 1000),
    "downloads, half of which fit": (lambda folder, size: _downloads(folder, size, room=size // 2), 1000),
}


def _seconds(prepare: Callable[[Path, int], Callable[[], None]], size: int) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        work = prepare(Path(scratch).resolve(), size)
        started = time.process_time()
        work()
        return time.process_time() - started


def main() -> None:
    print(machine())
    worst = 0.0
    for name, (prepare, size) in PARTS.items():
        _, small, large = (_seconds(prepare, each) for each in (10, size, 10 * size))
        print(
            f"{name:<30}{size:>6,}: {small:5.2f} s {10 * size:>8,}: {large:6.2f} s {large / small:5.1f} x",
            flush=True,
        )
        worst = max(worst, large / small)
    raise typer.Exit(worst > MOST)


if __name__ == "__main__":
    typer.run(main)
