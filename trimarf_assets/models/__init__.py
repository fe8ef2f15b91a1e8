"""VLMs and encoders behind small protocols."""

from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from trimarf_assets.models.encoders import (
        ImageScorer,
        ImageTextEncoder,
        PointEncoder,
        TrialEncoder,
        VocabularyEncoder,
    )
    from trimarf_assets.models.vlm import VLM
    from trimarf_assets.settings.traits import Classifier


class Models(Protocol):
    """Each is loaded when it is first asked for."""

    @property
    def vlm(self) -> "VLM": ...
    @property
    def captioner(self) -> "VLM":
        """`vlm`, with the recipe's adapter if it has one."""
        ...

    @property
    def image_text(self) -> "ImageTextEncoder": ...
    @property
    def orientation(self) -> "TrialEncoder": ...
    @property
    def sentence(self) -> "VocabularyEncoder": ...
    @property
    def cloud(self) -> "PointEncoder": ...

    def classifier(self, settings: "Classifier") -> "ImageScorer": ...
