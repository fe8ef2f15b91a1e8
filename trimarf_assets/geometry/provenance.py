"""What an edited or generated file says of its origin. It stands at the start of a GLB or a PLY."""

import json
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, ValidationError

from trimarf_assets.geometry.references import gltf_json

HEAD = 1 << 16
"""Bytes within which it lies."""
_LONGEST = 2000
_KEY = "trimarf_made"
_MARK = f'"{_KEY}":'.encode()


class Provenance(BaseModel):
    license: str | None = None
    credit: str | None = None
    made_from: list[str] = []
    """The SHA-256 of the original's file, then those of the files that the original was made from."""
    instruction: str = ""
    made_by: str = ""
    """The models."""

    @property
    def notice(self) -> str:
        """For people, and for programs that show a file's copyright."""
        facts = ", ".join(filter(None, (self.credit, self.license)))
        return facts and f"Modified from an original: {facts}"

    def as_extras(self) -> dict[str, dict]:
        return {_KEY: self.model_dump()}


def provenance_in(head: bytes) -> Provenance | None:
    """From the first `HEAD` bytes of a file."""
    _, mark, rest = head.partition(_MARK)
    if mark:
        with suppress(json.JSONDecodeError, ValidationError, RecursionError):
            return Provenance.model_validate(
                json.JSONDecoder().raw_decode(rest.decode("latin-1").lstrip())[0]
            )
    return None


def stated_in(path: Path) -> tuple[str | None, str | None]:
    """The licence and the credit in anyone's glTF file: its `copyright`, or Sketchfab's `extras`."""
    if path.suffix.lower() not in (".glb", ".gltf"):
        return None, None
    with path.open("rb") as file, suppress(ValueError, KeyError, TypeError, AttributeError):
        asset = json.loads(gltf_json(file))["asset"]
        extras = asset.get("extras") or {}
        if _KEY not in extras:
            license_, credit = extras.get("license"), asset.get("copyright") or extras.get("author")
            return license_ and str(license_)[:_LONGEST], credit and str(credit)[:_LONGEST]
    return None, None
