"""Settings of the three agents. The profiles in `resources/profiles` give the recipes."""

import hashlib
from functools import cache
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from trimarf_assets.settings.encoders import CloudEncoder, ImageText, OrientationEncoder, Sentence
from trimarf_assets.settings.fields import UserField, checked_fields
from trimarf_assets.settings.section import Section
from trimarf_assets.settings.traits import Traits
from trimarf_assets.settings.vlm import Vlm
from trimarf_assets.shipped import RESOURCES, prompt

ADAPTER = RESOURCES / "weights" / "captioner.safetensors"
VERIFIER = RESOURCES / "weights" / "verifier.json"
LENS = RESOURCES / "weights" / "naming.npz"


class Turn(Section):
    prompt: str = Field(min_length=1)
    """The question. `{view}` stands for the view, `{name}` for the settled name, `{a_name}` for it with its
    article, `{a_colored_name}` for that with the view's main colours, and `{facts}` for what was measured."""
    opening: str = ""
    """Words that the answer starts with."""
    max_tokens: int = Field(default=64, ge=1)
    """The longest answer."""


class Naming(Section):
    """Settling what the object is before describing it."""

    enabled: bool = True
    """Without it the dialogue starts cold, as in the paper."""
    turn: Turn
    """The question that asks for a name."""
    views: int = Field(default=1, ge=1)
    """How many views, or for the taught VLM pairs of views, it may be asked to name."""
    enough_certainty: float = Field(default=0.6, ge=0)
    """No further view is asked about once the name is this certain. Above 1, every one is."""
    samples: int = Field(default=5, ge=1, le=64)
    """Names drawn from each view."""
    temperature: float = Field(default=0.7, ge=0, le=2)
    """Of the sampled names."""
    vote_weight: float = Field(default=0.25, ge=0)
    """The weight of the VLM's names against the encoder's. Raise it for a VLM that knows more."""
    vocabulary: str = ""
    """Names that the image-text encoder may propose beside the VLM's, one a line."""
    hints: bool = False
    """Whether file names and titles are candidates too. They are checked like any other."""


class Dialogue(Section):
    """The questions that are asked about each view."""

    turns: tuple[Turn, ...] = ()
    """Asked in order, of the stock weights. The answer to the last is the candidate caption. Without any, the
    VLM gets the recipe that was made for it: `taught` or `structured`."""
    views: int | None = Field(default=None, ge=1)
    """How many views are described, the front first. Null describes them all. The taught VLM sees two."""
    samples: int = Field(default=5, ge=1, le=64)
    """M, the dialogues held about each view."""
    temperature: float = Field(default=0.7, ge=0, le=2)
    """Of the sampled answers."""


class Taught(Section):
    """The recipe of the small local VLM that was taught to caption."""

    adapter: str | None = Field(default="auto", min_length=1)
    """A file from `trimarf teach`. `auto` is the shipped one, if `vlm.model` is the default."""
    revision: str | None = None
    """The digest of your own adapter. Recorded when it is chosen."""
    prompt: str = Field(default_factory=lambda: prompt("describe"), min_length=1)
    """The question that the adapter was taught. It takes the fields of `dialogue.turns`."""
    max_tokens: int = Field(default=56, ge=1)
    """The longest caption."""

    @property
    def own_adapter(self) -> Path | None:
        return Path(self.adapter).expanduser() if self.adapter and self.adapter != "auto" else None

    def identity(self) -> Any:
        adapter = self.revision if self.own_adapter else _shipped_digest(ADAPTER)
        return [self.without("adapter", "revision"), adapter, *map(_shipped_digest, (VERIFIER, LENS))]


class Structured(Section):
    """The recipe of every other VLM: all the views in one request, and one reply in JSON."""

    prompt: str = Field(default_factory=lambda: prompt("structured"), min_length=1)
    """The request. `{subject}`, `{views}`, `{facts}` and `{language}` are filled in."""
    subject: str = "one 3D asset from several sides"
    """What the prompt says that the pictures show."""
    max_tokens: int = Field(default=768, ge=1)
    """The longest reply."""
    plain_prompt: str = Field(default_factory=lambda: prompt("structured_plain"), min_length=1)
    """The second request, where the first reply held no caption."""
    gist_prompt: str = Field(default_factory=lambda: prompt("structured_gist"), min_length=1)
    """The second request, where the first reply held no English for the encoders to check."""


class Scoring(Section):
    alpha: float = Field(default=0.2, ge=0, le=1)
    """The weight of image-text relevance against the VLM's confidence."""
    logit_scale: bool = True
    """Multiply cosines by the encoder's own scale before the softmax, which is otherwise almost flat."""
    verify: bool = True
    """Drop the taught VLM's doubtful clauses, and pass over candidates that would be flagged."""
    min_truth: float = Field(default=0.78, ge=0, le=1)
    """Under `verify`, a clause is dropped if its chance of being true is below this."""


class Selection(Section):
    strategy: Literal[
        "ucb1", "thompson", "epsilon_greedy", "max_score", "max_confidence", "weighted_vote", "concatenation"
    ] = "ucb1"
    """How each view's description is chosen among its canonical ones."""
    pulls: int = Field(default=50, ge=1)
    """Rounds that a bandit plays for each view."""
    exploration: float = Field(default=0.5, ge=0)
    """UCB1's c."""
    epsilon: float = Field(default=0.1, ge=0, le=1)
    """How often `epsilon_greedy` explores."""
    prior: float = Field(default=0.1, ge=0, le=1)
    """The reward that an arm is credited with before its first pull."""
    priors: dict[str, float] = Field(default_factory=dict)
    """Priors by view, which `trimarf calibrate` learns from review decisions. They apply to new work."""
    learning_rate: float = Field(default=0.1, gt=0, le=1)
    """How far one review decision moves a view's prior."""


class Fusion(Section):
    method: Literal["evidence", "front_back", "merge", "score_aggregation"] = "evidence"
    """`evidence` takes the best winner whole, and `front_back` is the paper's. `merge` has the VLM sum up the
    views (Cap3D). `score_aggregation` sums each answer's probability over the views (ScoreAgg)."""
    priority: float = Field(default=1.2, gt=0)
    """w_FB, the weight of the front and back views under `front_back`."""
    merge: Turn
    """The question that `merge` asks. `{captions}` stands for the views' descriptions."""


class Gate(Section):
    enabled: bool = True
    """Without the gate every caption passes."""
    threshold: float | None = Field(default=None, ge=-1, le=1)
    """The least cosine of cloud and caption. It belongs to the encoder: see `trimarf calibrate`."""
    calibrated_from: float | None = Field(default=None, ge=-1, le=1)
    """Set by `trimarf calibrate`: the threshold in the fingerprints, so that a new one redoes nothing."""

    def identity(self) -> dict[str, Any]:
        stamped = self.threshold if self.calibrated_from is None else self.calibrated_from
        return {"enabled": self.enabled, "threshold": stamped}


class Review(Section):
    critical_categories: tuple[str, ...] = ()
    """Objects with one of these words in their name or caption always go to a person."""
    min_name_certainty: float = Field(default=0.6, ge=0, le=1)
    """Objects whose name is less certain than this go to a person."""
    min_truth: float = Field(default=0.75, ge=0, le=1)
    """So do the taught VLM's captions whose first clause has less than this chance of being true."""


class Method(Section):
    vlm: Vlm = Vlm()
    image_text: ImageText = ImageText()
    sentence: Sentence = Sentence()
    orientation_encoder: OrientationEncoder = OrientationEncoder()
    cloud_encoder: CloudEncoder = CloudEncoder()
    language: str = Field(default="English", min_length=1)
    """What the captions are written in, such as `Japanese` or `es`. Only `structured` writes any other."""
    naming: Naming
    dialogue: Dialogue
    taught: Taught = Field(default_factory=Taught)
    structured: Structured = Field(default_factory=Structured)
    scoring: Scoring = Scoring()
    selection: Selection = Selection()
    fusion: Fusion
    gate: Gate = Gate()
    review: Review = Review()
    traits: Traits = Traits()
    fields: dict[str, UserField] = Field(default_factory=dict)
    """Your own questions about each object, by the name of their column. Set one to null to remove it."""

    _named_well = field_validator("fields", mode="before")(checked_fields)

    @model_validator(mode="after")
    def _speaks_the_language(self) -> Self:
        if not self.is_english and self.recipe != "structured":
            raise ValueError(
                f"language={self.language} needs a VLM that knows it: set vlm.model or vlm.base_url, under "
                "the default or the scene profile. The default model and dialogue.turns write only English."
            )
        return self

    @property
    def recipe(self) -> Literal["dialogue", "taught", "structured"]:
        return "dialogue" if self.dialogue.turns else "taught" if self.adapter else "structured"

    @property
    def adapter(self) -> Path | None:
        """What is merged into the VLM that writes the candidates."""
        if self.dialogue.turns or self.vlm.base_url or not self.taught.adapter:
            return None
        return self.taught.own_adapter or (ADAPTER if self.vlm.is_the_default else None)

    @property
    def has_strong_vlm(self) -> bool:
        """Whether the VLM is trusted to fill in a form."""
        return not (self.vlm.is_the_default or self.adapter)

    @property
    def describing(self) -> tuple[tuple[Turn, ...], int | None]:
        """The turns that ask for a description, and of how many prompts' views. None is all."""
        if self.recipe == "taught":
            return (Turn(prompt=self.taught.prompt, max_tokens=self.taught.max_tokens),), 1
        return self.dialogue.turns, self.dialogue.views

    @property
    def is_english(self) -> bool:
        return self.language.lower().partition("-")[0] in ("english", "en")

    @property
    def uses_hints(self) -> bool:
        return self.naming.enabled and self.naming.hints


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:40]


_shipped_digest = cache(file_digest)
