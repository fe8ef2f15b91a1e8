"""From a lake's settings, a profile and `KEY=VALUE` pairs to the settings that the user means."""

import difflib
import json
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from pathlib import Path
from typing import Any, get_args, get_origin
from urllib.parse import urlsplit

import yaml
from pydantic import ValidationError

from trimarf_assets.errors import TrimarfError
from trimarf_assets.settings import Settings
from trimarf_assets.settings.fields import UserField
from trimarf_assets.shipped import RESOURCES
from trimarf_assets.text import read_text

Flat = dict[str, Any]
"""Settings by dotted key. Lists are single values."""

PROFILES = RESOURCES / "profiles"

# A profile sets the recipe. These are about the models, the machine and the user's files, so they outlive it.
_APART = (
    *("vlm.", "image_text.", "sentence.", "cloud_encoder.", "gate.threshold", "selection.priors"),
    *("limits.", "mesh.", "orientation_encoder.", "review.critical_categories", "duplicates.", "versions"),
    *("downloads.", "backfill.", "splits.", "gate.calibrated_from", "perception."),
    *("language", "fields.", "traits.", "taught.adapter", "taught.revision"),
)
# What was recorded for one model or endpoint must not be carried over to another.
_BELONGS_TO = {
    "vlm.revision": ("vlm.model", "vlm.base_url"),
    "vlm.input_price": ("vlm.model",),
    "vlm.output_price": ("vlm.model",),
    "taught.revision": ("taught.adapter",),
    "image_text.revision": ("image_text.model",),
    "sentence.revision": ("sentence.model",),
    "sentence.eps": ("sentence.model",),
    "cloud_encoder.revision": ("cloud_encoder.model",),
    "cloud_encoder.uni3d.revision": ("cloud_encoder.uni3d.model",),
    "traits.nsfw_classifier.revision": ("traits.nsfw_classifier.model",),
    "traits.aesthetic_classifier.revision": ("traits.aesthetic_classifier.model",),
    "gate.threshold": ("cloud_encoder.",),
    "gate.calibrated_from": ("gate.threshold", "cloud_encoder."),
}


class _AsTyped(yaml.SafeLoader):
    """Leaves `no`, `on`, `010` and `1.10` as text: a setting's type decides what they mean."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }


class WrongSetting(TrimarfError):
    def __init__(self, key: str, message: str) -> None:
        super().__init__(message)
        self.key = key


def change(
    current: Settings | None, profiles: Sequence[str] = (), pairs: Sequence[str] | Flat = ()
) -> Settings:
    """Lay the profiles and then the pairs over `current`, or over the defaults in a new lake.

    A shipped profile replaces the whole recipe. A file changes only the keys that it holds.
    """
    default = _read_profile(PROFILES / "default.yaml")
    before = flatten(current.model_dump(mode="json")) if current else default
    base: Flat = dict(before)
    named: Flat = {}
    for profile in profiles:
        if profile in profile_names():
            kept = {key: value for key, value in before.items() if key.startswith(_APART)}
            base = default | _read_profile(PROFILES / f"{profile}.yaml") | kept
        else:
            named |= _read_profile(_profile_file(profile))
    named |= pairs if isinstance(pairs, dict) else dict(_read_pair(pair) for pair in pairs)

    after = flatten(_validate(base | named).model_dump(mode="json"))
    changed = differences(before if current else flatten(_validate(default).model_dump(mode="json")), after)
    for key, owners in _BELONGS_TO.items():
        if key in after and key not in named and any(other.startswith(owners) for other in changed):
            after[key] = None
    # A key is never offered to a host that it was not named for.
    old_host, new_host = (urlsplit(flat.get("vlm.base_url") or "").hostname for flat in (before, after))
    if old_host and old_host != new_host and "vlm.api_key_env" not in named:
        after["vlm.api_key_env"] = None
    return _validate(after)


def profile_names() -> list[str]:
    return sorted(path.stem for path in PROFILES.glob("*.yaml"))


def meaning(key: str) -> str:
    """What a setting's declaration says of it."""
    section: Any = Settings
    text = ""
    for part in key.split("."):
        if get_origin(section) is dict:
            section = get_args(section)[1]
            continue
        if (field := getattr(section, "model_fields", {}).get(part)) is None:
            break
        text = " ".join((field.description or "").split())
        section = field.annotation
        section = section if get_origin(section) is dict else next(iter(get_args(section)), section)
    return text


def flatten(tree: Mapping[str, Any]) -> Flat:
    def walk(node: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
        for key, value in node.items():
            if isinstance(value, Mapping):
                yield from walk(value, f"{prefix}{key}.")
            else:
                yield f"{prefix}{key}", value

    return dict(walk(tree, ""))


def differences(before: Flat, after: Flat) -> list[str]:
    return sorted(key for key in before.keys() | after.keys() if before.get(key) != after.get(key))


def brief(value: Any) -> str:
    """A setting's value, to fit on a line."""
    text = " ".join(value.split()) if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 60 else f"{text[:59]}…"


def _profile_file(name: str) -> Path:
    ready = RESOURCES / "settings" / f"{name}.yaml"
    for path in (Path(name).expanduser(), ready):
        if path.is_file():
            return path
    known = profile_names() + sorted(path.stem for path in ready.parent.glob("*.yaml"))
    raise TrimarfError(f"No profile or file named {name!r}. Choose from: {', '.join(known)}.")


def _read_profile(path: Path) -> Flat:
    try:
        tree = yaml.load(read_text(path).replace("\xa0", " "), _AsTyped) or {}
    except yaml.YAMLError as error:
        raise TrimarfError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(tree, dict):
        raise TrimarfError(f"{path} must hold settings as `key: value` lines.")
    # A heading with nothing under it, as when its lines are commented out, changes nothing.
    return flatten(_with_files({key: value for key, value in tree.items() if value is not None}, path.parent))


def _read_pair(pair: str) -> tuple[str, Any]:
    key, equals, text = (part.strip() for part in pair.partition("="))
    if not equals or not key:
        raise TrimarfError("A setting is given as KEY=VALUE, such as gate.threshold=0.05.")
    if text == "null":
        return key, None
    if not text.startswith("["):
        return key, _with_files(text, Path())  # left as text: the field's type decides what it means
    try:
        return key, _with_files(yaml.load(text, _AsTyped), Path())
    except yaml.YAMLError as error:
        raise TrimarfError(f"{key}: a list is written as [a, b].") from error


def _with_files(value: Any, folder: Path) -> Any:
    """Replace each `@path` with that file's text, so that the lake keeps its own copy of the prompts."""
    if isinstance(value, dict):
        return {key: _with_files(item, folder) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_files(item, folder) for item in value]
    if isinstance(value, str) and value.startswith("@"):
        return "\n".join(read_text(folder / Path(value[1:]).expanduser()).splitlines()).strip()
    return value


def _validate(flat: Flat) -> Settings:
    def child(node: dict[str, Any], name: str) -> dict[str, Any]:
        if not isinstance(node.get(name), dict):
            node[name] = {}
        return node[name]

    tree: dict[str, Any] = {}
    for key, value in flat.items():
        *parents, leaf = key.split(".")
        reduce(child, parents, tree)[leaf] = value
    try:
        return Settings.model_validate(tree)
    except ValidationError as error:
        problem = error.errors()[0]
        key = ".".join(str(part) for part in problem["loc"])
        if problem["type"] != "extra_forbidden":
            message = problem["msg"].removeprefix("Value error, ")
            raise WrongSetting(key, f"{key}: {message}" if key else message) from None
        key = next((given for given in flat if given.startswith(f"{key}.")), key)
        known = list(flatten(change(None).model_dump()))
        if problem["loc"][0] == "fields":
            known = [f"fields.{problem['loc'][1]}.{name}" for name in UserField.model_fields]
        close = difflib.get_close_matches(key, known, n=1)
        advice = f"Did you mean {close[0]}?" if close else "`trimarf settings` lists them."
        raise WrongSetting(key, f"There is no setting named {key}. {advice}") from None
