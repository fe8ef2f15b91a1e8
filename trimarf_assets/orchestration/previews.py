"""Taking an object's pictures, captions and name out of Dagster's history. The runs themselves stay."""

import json
import re
from collections.abc import Collection, Mapping
from typing import Any

import dagster as dg

from trimarf_assets.orchestration.dagster_storage import rewrite_history

_REMOVED = "(removed)"
_PREVIEWED = "previewed_objects"
"""Before release 0.4.0, a preview's lines did not name their objects. This entry did, for them all."""
_PREVIEW = ("preview", _PREVIEWED)
_REMOVING = "remove_objects"
"""The end of the name of the op whose config lists the objects, by any of their names."""


def forget_objects(instance: dg.DagsterInstance, object_ids: Collection[str], files: Collection[str]) -> None:
    """`files` are the objects' paths and addresses, which a run's config or a message may hold."""
    # A name counts with its extension alone: a stem such as `run` could be a word of Dagster's own.
    names = {*files, *(name for file in files if "." in (name := file.rpartition("/")[2]))}
    named = re.compile(
        "|".join(rf"(?<![\w.-]){re.escape(name)}(?![\w-])" for name in sorted(names, key=len)[::-1]) or "(?!)"
    )

    def cleaned(value: Any) -> Any:
        if isinstance(value, str):
            return named.sub(_REMOVED, _without_lines(value, object_ids))
        if isinstance(value, dict):
            return {key: _without_names(key, each) or cleaned(each) for key, each in value.items()}
        if isinstance(value, list):
            shows = any(_shown(entry) & set(object_ids) for entry in value)
            return [cleaned(each) for each in value if not (shows and _label(each) in _PREVIEW)]
        return value

    def rewrite(text: str) -> str:
        stored = json.loads(text)
        return text if (now := cleaned(stored)) == stored else json.dumps(now, sort_keys=True)

    rewrite_history(instance, [*object_ids, _REMOVING, *(json.dumps(name)[1:-1] for name in names)], rewrite)


def _without_lines(text: str, object_ids: Collection[str]) -> str:
    """Each line of a preview or a log that is about an object holds its id. A bare id says nothing."""
    if " " not in text or not any(each in text for each in object_ids):
        return text
    kept = [line for line in text.split("\n") if not any(each in line for each in object_ids)]
    return "\n".join(kept) or _REMOVED


def _without_names(key: str, op: Any) -> Mapping[str, Any] | None:
    if key.endswith(_REMOVING) and isinstance(op, dict) and "config" in op:
        return op | {"config": {"objects": [_REMOVED]}}
    return None


def _label(entry: Any) -> str | None:
    return entry.get("label") if isinstance(entry, dict) else None


def _shown(entry: Any) -> set[str]:
    return set(entry["entry_data"]["text"].split()) if _label(entry) == _PREVIEWED else set()
