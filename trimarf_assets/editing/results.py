"""What an edit or a generation comes to, and the two files that it is saved as."""

import io
import os
import re
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from PIL import Image

from trimarf_assets.editing import gaussians
from trimarf_assets.editing.gaussians import Gaussians
from trimarf_assets.editing.glb import glb
from trimarf_assets.editing.originals import Sitter, Workshop
from trimarf_assets.errors import TrimarfError
from trimarf_assets.geometry.cameras import orbiting
from trimarf_assets.geometry.color import as_bytes
from trimarf_assets.geometry.provenance import HEAD, Provenance, provenance_in
from trimarf_assets.geometry.scene import Part
from trimarf_assets.lake.place import Place
from trimarf_assets.settings.geometry import Sitting

_FORMATS = (".glb", ".ply")


@dataclass(frozen=True)
class Result:
    """It has a mesh, Gaussians or both. The one that a format needs is made from the other."""

    original: Sitter | None
    provenance: Provenance
    parts: list[Part] | None = None
    splats: Gaussians | None = None
    notes: list[str] = field(default_factory=list)
    """What was done, for the user."""

    def stating(self, **facts: str | None) -> "Result":
        """With these fields of its provenance set, but for those that are None."""
        known = {field: value for field, value in facts.items() if value is not None}
        return replace(self, provenance=self.provenance.model_copy(update=known))

    def save(self, out: Path, workshop: Workshop) -> None:
        """The model, and beside it a picture: the original's views above the result's."""
        placement = self.original.placement if self.original else np.eye(4)
        if out.suffix.lower() == ".ply":
            from trimarf_assets.editing.fitting import FixedView

            splats = self.splats or gaussians.from_mesh(self.parts or [])
            cameras = (
                self.original.cameras if self.original else [orbiting(a, 25) for a in (40, -40, -140, 140)]
            )
            after = [
                as_bytes(FixedView(splats, camera, Sitting().size).draw(splats.colors)) for camera in cameras
            ]
            model = splats.ply(placement, self.provenance)
        else:
            parts = [gaussians.to_mesh(self.splats)] if self.splats and not self.parts else self.parts or []
            after = workshop.drawn(glb(parts, np.eye(4), self.provenance))
            model = glb(parts, placement, self.provenance)
        rows = [*([self.original.pictures] if self.original else []), after]
        Image.fromarray(np.vstack([np.hstack(row)[..., :3] for row in rows])).save(png := io.BytesIO(), "PNG")
        Place.at(out).write(model)
        Place.at(picture_for(out)).write(png.getvalue())


def picture_for(out: Path) -> Path:
    """Not `chair.png`, which may well be a texture."""
    return out.with_name(f"{out.name}.png")


def destination(given: Path) -> Path:
    """Where `--out` is, checked before any work is done. Only an earlier result is overwritten."""
    out = given.expanduser()
    if out.suffix.lower() not in _FORMATS or out.is_dir() or re.match(r"\w{2,}:/", out.as_posix()):
        raise TrimarfError(
            "--out must be a .glb file for a mesh, or a .ply file for Gaussian splats, on this machine."
        )
    folder = next(parent for parent in out.absolute().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise TrimarfError(f"Can't write {out}: {folder} is no folder that you may write in.")
    if out.exists():
        with out.open("rb") as file:
            if provenance_in(file.read(HEAD)) is None:
                raise TrimarfError(f"{out} exists, and is no earlier result. Choose another --out.")
    return out
