"""Settings of the optional assets that teach a VLM to read point clouds. None shapes a caption."""

from pydantic import Field

from trimarf_assets.settings.section import Section
from trimarf_assets.shipped import prompt


class Describing(Section):
    view_prompt: str = Field(default_factory=lambda: prompt("paragraph_view"), min_length=1)
    """Asked of each view and of a picture of the cloud. It takes the fields of `dialogue.turns`."""
    merge_prompt: str = Field(default_factory=lambda: prompt("paragraph_merge"), min_length=1)
    """Asks for the paragraph. `{caption}`, `{name}`, `{descriptions}` and `{language}` are filled in."""
    max_tokens: int = Field(default=96, ge=1)
    """The longest paragraph. A view's description may be half as long."""


class Examples(Section):
    max_objects: int = Field(default=20_000, ge=1)
    """A larger lake gives a fixed sample of this many. Training holds 30 KB of each in memory."""
    test_share: float = Field(default=0.25, ge=0, lt=1)
    """The share of the objects that training never sees."""
    scenes_per_object: float = Field(default=0.75, ge=0, le=100)
    """How many scenes of four objects are composed, for each object."""


class Training(Section):
    model: str | None = None
    """The VLM to adapt, if not `vlm.model`. It runs on this machine, so an endpoint's lake must name one."""
    warmup_steps: int = Field(default=400, ge=0)
    """Steps of the point encoder and its queries alone, before the VLM joins."""
    steps: int = Field(default=450, ge=1)
    """Steps through the VLM."""
    batch: int = Field(default=2, ge=1)
    """Objects or scenes in a step, each with up to four questions."""
    learning_rate: float = Field(default=3e-4, gt=0)
    """The peak, for LoRA, the queries and the projector."""
    rank: int = Field(default=32, ge=1)
    """LoRA's."""
    seed: int = Field(default=0, ge=0)
    """Of the first weights, the order of the examples and their augmentation."""


class Perception(Section):
    descriptions: Describing = Field(default_factory=Describing)
    instructions: Examples = Examples()
    training: Training = Training()
