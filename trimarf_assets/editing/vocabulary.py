"""The word lists in `resources/editing/`."""

from functools import cache
from typing import Any

import yaml

from trimarf_assets.shipped import RESOURCES


@cache
def listed(file: str) -> dict[str, dict[str, Any]]:
    """Each word's entry. In the file, one key holds all the words that share an entry."""
    entries = yaml.safe_load((RESOURCES / "editing" / f"{file}.yaml").read_text(encoding="utf-8"))
    return {word: entry for words, entry in entries.items() for word in words.split(", ")}
