"""Which encoders score, cluster and gate the captions."""

from typing import Literal

from pydantic import Field

from trimarf_assets.settings.section import Section


class ImageText(Section):
    model: str = "google/siglip-base-patch16-224"
    """A SigLIP or CLIP model: a Hugging Face id or a folder."""
    revision: str | None = None
    """The weights' commit. Recorded when the model is chosen."""
    library: Literal["transformers", "open_clip"] = "transformers"
    """The format that the weights are published in."""

    def identity(self) -> str:
        return self.revision or self.model


class OrientationEncoder(Section):
    """Reads the trial views. The shipped head was trained on it, so only a copy can replace it."""

    model: str = "google/siglip-base-patch16-224"
    """A Hugging Face id or a folder."""
    revision: str | None = "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed"
    """The weights' commit."""


class Sentence(Section):
    model: str = "sentence-transformers/all-MiniLM-L6-v2"
    """A text encoder whose tokens are mean-pooled: a Hugging Face id or a folder."""
    revision: str | None = None
    """The weights' commit. Recorded when the model is chosen."""
    eps: float | None = Field(default=None, gt=0, le=2)
    """DBSCAN's radius as a cosine distance. It belongs to the model; known models bring their own."""

    def identity(self) -> str:
        return self.revision or self.model


class Uni3d(Section):
    model: str = "BAAI/Uni3D"
    """A Hugging Face id or a folder."""
    revision: str | None = None
    """The weights' commit. Recorded when the model is chosen."""
    file: str = "modelzoo/uni3d-l/model.pt"
    """The checkpoint inside `model`."""


class CloudEncoder(ImageText):
    """The gate's encoder. `model` reads the caption and, without `uni3d`, projections of the cloud."""

    uni3d: Uni3d | None = None
    """Embed the points with Uni3D instead. `model` must then be the one it was trained against."""

    def identity(self) -> str:
        points = f"+{self.uni3d.revision or self.uni3d.model}/{self.uni3d.file}" if self.uni3d else ""
        return super().identity() + points
