"""What Python programs call. The package's top level hands these out."""

import json
from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any

File = str | PathLike[str]
Profile = File | Sequence[File]
"""What `--profile` takes: a name or a YAML file, or several."""


def as_options(profile: Profile, settings: Mapping[str, Any] | None) -> tuple[list[str], list[str]]:
    """The profiles and the `KEY=VALUE` pairs that the command line would be given."""
    from trimarf_assets.settings.changes import flatten  # `connect` needs no settings

    profiles = [profile] if isinstance(profile, str | PathLike) else profile
    pairs = [f"{key}={_as_text(value)}" for key, value in flatten(settings or {}).items()]
    return [str(each) for each in profiles], pairs


def _as_text(value: Any) -> str:
    return str(value) if isinstance(value, str | PathLike) else json.dumps(value, ensure_ascii=False)
