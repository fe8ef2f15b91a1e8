"""What a SOURCE argument names: a folder or a file, a manifest, an S3 prefix, or part of a data set."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, ValidationError

from trimarf_assets.errors import TrimarfError
from trimarf_assets.settings.section import Section

MANIFESTS = (".csv", ".tsv", ".txt", ".parquet", ".jsonl", ".ndjson")

_Several = BeforeValidator(lambda text: [part.strip().lower() for part in text.split("+")])


class Subset(Section):
    """Part of a data set."""

    origin: Annotated[tuple[Literal["sketchfab", "github", "smithsonian", "thingiverse"], ...], _Several] = ()
    type: Annotated[tuple[str, ...], _Several] = ()
    license: Annotated[tuple[str, ...], _Several] = ()
    alignment: bool = False
    lvis: bool = False
    ids: Path | None = None
    sample: int | None = Field(None, ge=1)
    seed: int = 0
    limit: int | None = Field(None, ge=1)


_COMMON = ("ids", "sample", "seed", "limit")
DATA_SETS = {
    "objaverse-xl": ("origin", "type", "license", "alignment", *_COMMON),
    "objaverse": ("lvis", "license", *_COMMON),
    "abo": _COMMON,
}
"""Each with the keys that select from it."""


@dataclass(frozen=True)
class Spec:
    kind: str
    """`folder`, `manifest`, `s3`, or a key of DATA_SETS."""
    location: str = ""
    """A path or a prefix. For a data set, the selection as `key=value,...`."""

    def __str__(self) -> str:
        return f"{self.kind}:{self.location}".rstrip(":") if self.kind in DATA_SETS else self.location


def parse(text: str) -> Spec:
    """A path that exists comes first, so that a folder may be called `abo`."""
    if bucket := re.fullmatch(r"s3://([\w.-]+)/*(.*?)/*", text.strip(), re.IGNORECASE):
        return Spec("s3", f"s3://{bucket[1]}/{bucket[2]}".rstrip("/"))
    if re.match(r"https?://", text.strip()):
        raise TrimarfError("To caption files from the web, list their addresses in a manifest.")
    name, _, options = text.strip().partition(":")
    if name.lower() in DATA_SETS and not Path(text).exists():
        given = _options(name.lower(), options)
        if "ids" in given:
            given["ids"] = str(existing_path(given["ids"]))
        return Spec(name.lower(), ",".join(f"{key}={value}" for key, value in sorted(given.items())))
    path = existing_path(text)
    return Spec("manifest" if path.is_file() and path.suffix.lower() in MANIFESTS else "folder", str(path))


def subset(spec: Spec) -> Subset:
    return Subset.model_validate(_options(spec.kind, spec.location))


def existing_path(text: str | Path) -> Path:
    path = Path(text).expanduser()
    if not str(text).strip() or not path.exists():
        raise TrimarfError(f"There is no file or folder at {text}.")
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name


def _options(data_set: str, text: str) -> dict[str, Any]:
    # A comma that is not followed by a key belongs to a value, such as a path.
    parts = re.split(r",\s*(?=\w+\s*(?:=|,|$))", text)
    pairs = [part.partition("=") for part in parts if part.strip()]
    given = {
        key.strip().replace("licence", "license"): value.strip() if sign else "true"
        for key, sign, value in pairs
    }
    if unknown := [key for key in given if key not in DATA_SETS[data_set]]:
        keys = ", ".join(DATA_SETS[data_set])
        raise TrimarfError(
            f"{data_set} has no option {unknown[0]!r}. It has: {keys}. Join several values with +."
        )
    try:
        Subset.model_validate(given)
    except ValidationError as error:
        problem = error.errors()[0]
        raise TrimarfError(f"{data_set}:{problem['loc'][0]}: {problem['msg']}") from None
    return given
