"""Everything that a lake remembers about how its objects are captioned."""

from pydantic import Field

from trimarf_assets.settings.geometry import Cloud, Limits, Mesh, Views
from trimarf_assets.settings.method import Method
from trimarf_assets.settings.section import Section


class Duplicates(Section):
    similarity: float = Field(0.985, gt=0, le=1)
    """The least cosine between two objects' view embeddings that makes them near-duplicates."""


class Settings(Method):
    mesh: Mesh = Mesh()
    views: Views = Views()
    cloud: Cloud = Cloud()
    limits: Limits = Limits()
    duplicates: Duplicates = Duplicates()
    versions: dict[str, int] = Field(default_factory=dict)
    """Each stage's version, 1 unless listed. Raise one to redo that stage and what follows it."""
