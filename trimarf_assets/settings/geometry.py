"""Settings of the mesh stages."""

from typing import Literal, Self

from pydantic import Field, model_validator

from trimarf_assets.settings.section import Section

Axis = Literal["x", "y", "z", "-x", "-y", "-z"]


class Mesh(Section):
    up: Literal["auto", Axis] = "auto"
    """The up axis of files whose format declares none. `auto` guesses it."""
    front: Literal["auto", "file", Axis] = "auto"
    """The file's axis that the front faces. `auto` guesses it, and `file` turns nothing."""

    @model_validator(mode="after")
    def _axes_differ(self) -> Self:
        if self.up != "auto" and self.up[-1] == self.front[-1]:
            raise ValueError(f"The front can't face {self.front} while {self.up} is up.")
        return self


class Views(Section):
    set: Literal["front", "axis2", "axis4", "axis6", "oblique4", "oblique6", "oblique8", "scene"] = "oblique4"
    """Which cameras draw the object."""
    size: int = Field(default=512, ge=64, le=2048)
    """Width and height of a view in pixels."""
    occlusion: float = Field(default=0.0, ge=0, le=0.9)
    """The share of the object that random black planes hide in each view, for ablations."""


class Cloud(Section):
    points: int = Field(default=10_000, ge=512, le=1_000_000)
    """Points in each cloud."""


class TrainingViews(Section):
    """An export's, and so no part of a lake's settings."""

    count: int
    size: int
    scratch: str
    """A folder in which the worker may write."""


class Sitting(Section):
    """An edit's, and so no part of a lake's settings."""

    size: int = 448


MeshOptions = Mesh | Views | Cloud | TrainingViews | Sitting
"""What a mesh worker is to make: trial views, views, a cloud, views to train on, or an edit's start."""


class Limits(Section):
    seconds: float = Field(default=300, gt=0)
    """Time allowed to load and draw one object."""
    memory_gb: float = Field(default=8, gt=0)
    """Memory allowed to one worker process, Blender included."""
    file_mb: float = Field(default=2048, gt=0)
    """Size of a model with its side files."""
    archive_mb: float = Field(default=32_768, gt=0)
    """Size of a ZIP archive when unpacked."""
    triangles: int = Field(default=25_000_000, gt=0)
    """Triangles, lines and points of one object, after instancing."""
    texture_megapixels: float = Field(default=270, gt=0)
    """Pixels of one texture. The default admits 16,384 × 16,384."""
