"""Files worked out from a lake's partitions, kept so that a large lake is not read whole for each question.

A file covers a block of partitions, and is named by a digest of all that it was made from. So one that is out
of date is never opened, and a run that writes to one partition costs one block.
"""

import os
import tempfile
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from trimarf_assets.digest import digest
from trimarf_assets.lake.delta import partition_of
from trimarf_assets.lake.store import Lake

FEW = 20
"""Partitions. Reading up to this many afresh costs less than keeping files. No answer depends on it."""
_PARTITIONS = 50
_UNUSED_SECONDS = 3600
"""A file that has been replaced stays this long after its last use, for the queries that still hold it."""


def derived_files(
    lake: Lake,
    name: str,
    inputs: Mapping[str, Sequence[str]],
    method: Any,
    write: Callable[[list[str], Path], None],
) -> list[Path]:
    """One for each block. `inputs` has each table's files, and `method` all else that shapes the result.

    `write` makes a missing one, from the partitions that it is given.
    """
    blocks: dict[int, list[tuple[str, str, str]]] = defaultdict(list)
    for table, files in inputs.items():
        for file in files:
            batch = partition_of(file)
            blocks[int(batch.rpartition("-")[2]) // _PARTITIONS].append((batch, table, Path(file).name))
    folder = _home(lake) / name
    folder.mkdir(parents=True, exist_ok=True)
    paths = []
    for number, members in sorted(blocks.items()):
        path = folder / f"{number}-{digest([method, sorted(members)])}"
        if not path.exists():
            draft = folder / f"{number}-{uuid.uuid4().hex}.draft"
            write(sorted({batch for batch, _, _ in members}), draft)
            draft.replace(path)
            _forget_unused(folder, number)
        with suppress(PermissionError):  # another user made it
            os.utime(path)
        paths.append(path)
    return paths


def _home(lake: Lake) -> Path:
    """Inside the lake, where a takedown finds it. Someone who may only read keeps theirs until they exit."""
    is_read_only = lake.path.exists() and not os.access(lake.path, os.W_OK)
    return Path(_scratch().name, digest(str(lake))) if is_read_only else lake.path / "derived"


@cache
def _scratch() -> tempfile.TemporaryDirectory:
    return tempfile.TemporaryDirectory(prefix="trimarf-")


def _forget_unused(folder: Path, block: int) -> None:
    for path in folder.glob(f"{block}-*"):
        with suppress(OSError):  # another process came first, or has it open
            if time.time() - path.stat().st_mtime > _UNUSED_SECONDS:
                path.unlink()
