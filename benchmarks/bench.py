"""What the parts of the speed benchmark share."""

import multiprocessing
import os
import shutil
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

from benchmarks.commands import trimarf
from trimarf_assets.engine.lakes import open_lake
from trimarf_assets.lake import query

Figure = tuple[str, float, str]
"""A name, a value and its unit."""


@dataclass(frozen=True)
class Sizes:
    """How many objects each part takes."""

    runs: tuple[int, ...] = (20, 200)
    cold: int = 3
    """Tries."""
    partition: int = 20
    paper: int = 6
    plain: int = 30
    """Dialogues, of the 30 that the paper holds about an object."""
    cap3d: int = 2
    models: int = 16
    llama: int = 5
    avx2: int = 2
    endpoint: int = 200
    geometry: int = 17
    blender: int = 6
    large_lake: int | Path = 1_000_000


QUICK = Sizes((2,), 1, 1, 1, 1, 1, 2, 1, 1, 16, 2, 2, 10_000)
BRIEF = Sizes(runs=(200,), cold=2, partition=10, endpoint=128)


@dataclass(frozen=True)
class Bench:
    corpus: Path
    scratch: Path
    sizes: Sizes
    llama: tuple[Path, Path, Path] | None
    """llama.cpp's server, and the GGUF files of the decoder and of the vision tower."""
    earlier: Path | None
    """The source tree of a release to compare with."""

    def folder(self, count: int) -> Path:
        """The corpus's first objects, whose names are hashes, and past those every second of its formats."""
        folder = self.scratch / f"objects-{count}"
        if not folder.exists():
            folder.mkdir()
            objects, formats = (sorted((self.corpus / name).iterdir()) for name in ("objects", "formats"))
            for path in [*objects, *formats[::2]][:count]:
                (shutil.copytree if path.is_dir() else shutil.copy)(path, folder / path.name)
        return folder

    def lake(self, name: str) -> Path:
        return self.scratch / f"lake-{name}"

    def prepared(self, count: int, profile: str, *until: str) -> Path:
        """A lake that stops short of what is to be timed."""
        lake = self.lake(f"{profile}-{until[-1]}-{count}")
        for asset in until:
            trimarf("run", self.folder(count), "--lake", lake, "--profile", profile, "--until", asset)
        return lake


def rows(lake: Path, sql: str) -> list[dict]:
    return query.rows(query.connect(open_lake(lake)), sql)


def apart(function: Callable, *arguments: object, **environment: str):
    """Call it in a new process, which inherits no caches and leaves no models or threads behind."""
    spawn = multiprocessing.get_context("spawn")
    with mock.patch.dict(os.environ, environment), ProcessPoolExecutor(1, spawn) as pool:
        return pool.submit(function, *arguments).result()
