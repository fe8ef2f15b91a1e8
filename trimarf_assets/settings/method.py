"""Settings of the three agents. The profiles in `resources/profiles` give the recipes."""

from typing import Any, Literal

from pydantic import Field

from trimarf_assets.settings.encoders import CloudEncoder, ImageText, OrientationEncoder, Sentence
from trimarf_assets.settings.section import Section
from trimarf_assets.settings.vlm import Vlm


class Turn(Section):
    prompt: str = Field(min_length=1)
    """The question. `{view}` stands for the view, `{name}` for the settled name, `{a_name}` for it with its
    article, and `{a_colored_name}` for that with the view's main colours and the material."""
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
    views: int = Field(default=3, ge=1)
    """How many views the VLM may be asked to name, best first."""
    enough_certainty: float = Field(default=0.8, ge=0)
    """No further view is asked about once the name is this certain. Above 1, every one is."""
    samples: int = Field(default=5, ge=1, le=64)
    """Names drawn from each view."""
    temperature: float = Field(default=0.7, ge=0, le=2)
    """Of the sampled names."""
    vote_weight: float = Field(default=0.7, ge=0)
    """The weight of the VLM's names against the encoder's. Raise it for a VLM that knows more."""
    vocabulary: str = ""
    """Names that the image-text encoder may propose beside the VLM's, one a line."""
    materials: bool = True
    """Whether the image-text encoder may say what an object is made of."""
    hints: bool = False
    """Whether file names and titles are candidates too. They are checked like any other."""


class Dialogue(Section):
    """The questions that are asked about each view."""

    turns: tuple[Turn, ...] = Field(min_length=1)
    """Asked in order. The answer to the last is the candidate caption."""
    views: int | None = Field(default=None, ge=1)
    """How many views are described, best first. Null describes them all."""
    samples: int = Field(default=5, ge=1, le=64)
    """M, the dialogues held about each view."""
    temperature: float = Field(default=0.7, ge=0, le=2)
    """Of the sampled answers."""


class Scoring(Section):
    alpha: float = Field(default=0.2, ge=0, le=1)
    """The weight of image-text relevance against the VLM's confidence."""
    logit_scale: bool = True
    """Multiply cosines by the encoder's own scale before the softmax, which is otherwise almost flat."""
    verify: bool = True
    """Check colours against the cloud and parts against the other candidates, and drop what fails."""
    min_support: float = Field(default=0.3, ge=0, le=1)
    """Under `verify`, the share of an object's descriptions that must mention a part or a material."""
    main_color: bool = True
    """Under `verify`, put the cloud's main colours before the name."""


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
    """`evidence` lets the best view lead and `front_back` the paper's two. `merge` has the VLM sum up the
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
    min_name_certainty: float = Field(default=0.55, ge=0, le=1)
    """Objects whose name is less certain than this go to a person."""


class Method(Section):
    vlm: Vlm = Vlm()
    image_text: ImageText = ImageText()
    sentence: Sentence = Sentence()
    orientation_encoder: OrientationEncoder = OrientationEncoder()
    cloud_encoder: CloudEncoder = CloudEncoder()
    naming: Naming
    dialogue: Dialogue
    scoring: Scoring = Scoring()
    selection: Selection = Selection()
    fusion: Fusion
    gate: Gate = Gate()
    review: Review = Review()

    @property
    def uses_hints(self) -> bool:
        return self.naming.enabled and self.naming.hints
