"""Settings of the traits."""

from typing import Any

from pydantic import Field

from trimarf_assets.settings.section import Section


class Classifier(Section):
    model: str
    """A model that transformers loads as `AutoModelForImageClassification`: a Hugging Face id or a folder."""
    revision: str | None = None
    """The weights' commit. Recorded when the model is chosen."""
    labels: tuple[str, ...] = ()
    """The labels whose chances add up to the score. A model with one output needs none."""

    def identity(self) -> list[str]:
        return [self.revision or self.model, *self.labels]


class Traits(Section):
    nsfw_concepts: tuple[str, ...] = Field(
        default=(
            "a naked woman",
            "a naked man",
            "a nude body with bare breasts",
            "genitals",
            "a sex act",
            "pornography",
            "a sex toy",
            "a bloody mutilated corpse",
        ),
        min_length=1,
    )
    """What `is_nsfw` looks for in the views. Each completes "a 3d model of ..."."""
    nsfw_classifier: Classifier | None = None
    """Gives `nsfw_score` in place of the concepts: its highest score for any view."""
    nsfw_threshold: float = Field(default=0.5, gt=0)
    """The least `nsfw_score` that is flagged."""
    aesthetic_classifier: Classifier | None = None
    """Gives `aesthetic_score`: its mean score for the views."""
    review_several_objects: bool = True
    """Whether a file of several objects goes to a person, as its caption may name only one."""

    def identity(self) -> dict[str, Any]:
        classifiers = {name: own.identity() for name, own in self if isinstance(own, Classifier)}
        return self.without() | classifiers
