"""Which way an object stands and faces, judged from its trial views by a small trained head."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal, TypeVar

import numpy as np
from scipy.special import softmax

from trimarf_assets.errors import TrimarfError
from trimarf_assets.geometry.upright import SIDES
from trimarf_assets.settings.geometry import Axis, Mesh
from trimarf_assets.shipped import RESOURCES

Row = dict[str, Any]
Status = Literal["found", "none", "unsure", "given", "file"]
Array = TypeVar("Array", bound=Any)

WEIGHTS = RESOURCES / "weights" / "orientation.npz"

# Log-odds and probabilities, chosen on makers that the head had not seen.
_USUAL_UP = 1.5
"""The head start of the format's usual axis."""
_ON_ZERO = 0.5
"""For an axis along which the object rests on the file's zero."""
_USUAL_FRONT = np.array([1.5, 0, 0, 0])
"""The head start of the side that files usually face."""
_FACING = 0.4
"""How much it speaks for an up axis that the object then has a front, above all on the usual side."""
_STANDS_OUT, _HAS_FRONT = 4.0, 1.4
"""How much a side that stands out adds to the odds of there being a front, and the sum that is needed."""
_SURE = 0.4


@dataclass(frozen=True)
class Orientation:
    up_axis: Axis
    up_guessed: bool
    up_confidence: float | None
    front: Axis | None
    front_status: Status
    front_confidence: float | None


@dataclass(frozen=True)
class Head:
    """Linear in a view's embedding, plus a network with one hidden layer on its measures."""

    look: np.ndarray
    hidden: np.ndarray
    hidden_bias: np.ndarray
    out: np.ndarray
    bias: np.ndarray

    def __call__(self, looks: np.ndarray, measures: np.ndarray) -> np.ndarray:
        """(..., 4) votes, which `tally` reads, from (..., d) embeddings and (..., k) measures."""
        if looks.shape[-1] != len(self.look):
            raise TrimarfError("orientation_encoder.model must be a copy of google/siglip-base-patch16-224.")
        return (
            looks @ self.look
            + np.maximum(measures @ self.hidden + self.hidden_bias, 0) @ self.out
            + self.bias
        )


@cache
def shipped_head() -> Head:
    with np.load(WEIGHTS) as arrays:
        return Head(**arrays)


def tally(votes: Array) -> tuple[Array, Array, Array]:
    """Log-odds of standing upright (...), of having a front (...), and of each side being it (..., 4).

    `votes` is (..., 4 sides, 4): each side's for the first two, for being the front, and for being the back.
    Every side is judged alike, so turning an object only reorders the answer.
    """
    return votes[..., 0].mean(-1), votes[..., 1].mean(-1), votes[..., 2] + votes[..., [2, 3, 0, 1], 3]


def orient(trials: Sequence[Row], looks: Mapping[bytes, np.ndarray], mesh: Mesh, head: Head) -> Orientation:
    """From one object's rows of `trial_views`, and the embedding of each of their images."""
    rows = {(row["up"], row["front"]): row for row in trials}
    ups, up_guessed = list(dict.fromkeys(up for up, _ in rows)), trials[0]["up_guessed"]
    if trials[0]["image"] is None:
        return Orientation(ups[0], up_guessed, None, *_as_set(ups[0], mesh))
    rings = [[rows[up, front] for front in SIDES[up]] for up in ups]
    seen = np.array([[looks[row["image"]] for row in ring] for ring in rings])
    measures = np.array([[row["measures"] for row in ring] for ring in rings])
    upright, has_front, sides = tally(head(seen, measures))
    priors = [_USUAL_UP * ring[0]["usual_up"] + _ON_ZERO * ring[0]["on_zero"] for ring in rings]
    facing = np.log1p(np.exp(has_front) * (softmax(sides, axis=1) @ (4 * softmax(_USUAL_FRONT))))
    chances = softmax(upright + priors + _FACING * facing)
    best = int(chances.argmax())
    up = ups[best]
    front = _front(up, has_front[best], sides[best]) if mesh.front == "auto" else _as_set(up, mesh)
    return Orientation(up, up_guessed, float(chances[best]) if up_guessed else None, *front)


def _front(up: Axis, has_front: float, sides: np.ndarray) -> tuple[Axis | None, Status, float | None]:
    if has_front + _STANDS_OUT * softmax(sides).max() < _HAS_FRONT:
        return None, "none", None
    chances = softmax(sides + _USUAL_FRONT)
    if (confidence := float(chances.max())) < _SURE:
        return None, "unsure", confidence
    return SIDES[up][int(chances.argmax())], "found", confidence


def _as_set(up: Axis, mesh: Mesh) -> tuple[Axis | None, Status, None]:
    """One setting serves all files, and one of them may declare that very axis to be up."""
    given = next((side for side in SIDES[up] if side == mesh.front), None)
    return given, "given" if given else "file", None
