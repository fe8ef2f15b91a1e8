"""Which of a lake's settings its user chose, so that a later release can replace the others."""

import json
from collections.abc import Collection, Mapping
from functools import cache
from typing import Any, NamedTuple

from trimarf_assets.digest import digest
from trimarf_assets.settings import Settings
from trimarf_assets.settings.calibrations import calibrated
from trimarf_assets.settings.changes import Flat, WrongSetting, change, flatten, profile_names

Defaults = Mapping[str, Flat]
"""By shipped profile, each setting as `brief` gives it. A key that a profile lacks is as in `default`."""

_MODELS = ("vlm.", "image_text.", "sentence.", "cloud_encoder.")
"""A lake keeps its models, whoever chose them: its stored vectors mean nothing to others."""


class Chosen(NamedTuple):
    profile: str
    """The shipped profile that the settings differ from least."""
    keys: list[str]
    """Where they differ from it."""


def chosen(values: Flat, defaults: Defaults | None = None) -> Chosen:
    """Against this release's defaults, unless those of another are given."""
    defaults, briefs = defaults or _defaults(), {key: brief(value) for key, value in values.items()}

    def against(profile: str) -> Chosen:
        usual = {**defaults["default"], **defaults[profile]}
        keys = {key for key in values if key not in usual or briefs[key] != usual[key]}
        if any(key.startswith("cloud_encoder.") and key != "cloud_encoder.revision" for key in keys):
            keys.add("gate.threshold")  # the shipped one was for another encoder
        return Chosen(profile, sorted(keys))

    return min(map(against, defaults), key=lambda found: (len(found.keys), found.profile != "default"))


def with_present_defaults(values: Flat, profile: str, keys: Collection[str]) -> Settings:
    """The profile as this release has it, under the values of those keys. Retired ones are dropped."""
    kept = {key: value for key, value in values.items() if key in keys or key.startswith(_MODELS)}
    while True:
        try:
            return calibrated(change(None, [profile] if profile in profile_names() else [], kept))
        except WrongSetting as error:
            retired = [key for key in kept if f"{error.key}.".startswith(f"{key}.")]
            if not retired:
                raise
            del kept[retired[0]]


def brief(value: Any) -> Any:
    """A long value, such as a prompt, is known by its digest."""
    return value if len(json.dumps(value)) <= 48 else digest(value)


@cache
def _defaults() -> Defaults:
    def of(profile: str) -> Flat:
        values = flatten(calibrated(change(None, [profile])).model_dump(mode="json"))
        return {key: brief(value) for key, value in values.items()}

    return {profile: of(profile) for profile in profile_names()}
