"""Everything that a lake remembers about how its objects are captioned."""

from typing import Self

from pydantic import Field, model_validator

from trimarf_assets.settings.geometry import Cloud, Limits, Mesh, Views
from trimarf_assets.settings.method import Method
from trimarf_assets.settings.perception import Perception
from trimarf_assets.settings.section import Section


class Duplicates(Section):
    similarity: float = Field(0.985, gt=0, le=1)
    """The least share of two objects' surfaces that must lie on each other for them to share a group."""


class Splits(Section):
    validation: float = Field(0.05, ge=0, le=1)
    """The share of the groups that go to `validation`."""
    test: float = Field(0.05, ge=0, le=1)
    """The same for `test`. The other groups go to `train`."""

    @model_validator(mode="after")
    def _fit(self) -> Self:
        if self.validation + self.test > 1:
            raise ValueError("The shares of validation and test add up to more than 1.")
        return self


class Downloads(Section):
    concurrency: int = Field(8, ge=1, le=256)
    """The most objects that one run downloads at once."""
    seconds: float = Field(600, gt=0)
    """Time allowed to one download."""
    attempts: int = Field(4, ge=1)
    """How often a download is tried before it counts as failed. A throttle is not counted."""
    patience: float = Field(4000, ge=0)
    """Seconds to wait for a host that only throttles. GitHub's limits are renewed every hour."""


class Backfill(Section):
    in_flight: int = Field(4, ge=1)
    """The most partitions that the schedule and the sensor keep queued or running."""
    max_hours: float = Field(4, gt=0)
    """A run that lasts longer counts as hung, and is ended. The next goes on from there."""
    refresh_hours: float = Field(24, gt=0)
    """How often the schedule lists the sources again."""


class Settings(Method):
    mesh: Mesh = Mesh()
    views: Views = Views()
    cloud: Cloud = Cloud()
    limits: Limits = Limits()
    duplicates: Duplicates = Duplicates()
    splits: Splits = Splits()
    downloads: Downloads = Downloads()
    backfill: Backfill = Backfill()
    perception: Perception = Field(default_factory=Perception)
    versions: dict[str, int] = Field(default_factory=dict)
    """A number for each stage, 1 unless listed. Raise one to redo that stage, and whatever that changes."""

    @property
    def turning(self) -> Mesh:
        """`mesh` as it is applied: a scene that is seen from inside has no front to guess."""
        is_room = self.views.set == "scene" and self.mesh.front == "auto"
        return self.mesh.model_copy(update={"front": "file"}) if is_room else self.mesh
