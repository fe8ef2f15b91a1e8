"""The annotation agent's stage."""

from typing import TYPE_CHECKING, Any

from trimarf_assets.lake.table import FLOAT, FLOATS, INT, TEXT, TEXTS
from trimarf_assets.stages import DETAILS, NAME, VIEW, Objects, Outcomes, Tools, stage

if TYPE_CHECKING:
    from trimarf_assets.settings import Settings


def _shaping(s: "Settings") -> list[Any]:
    if s.recipe == "structured":
        return [s.vlm, s.structured, s.language, s.dialogue.views, s.uses_hints]
    taught = s.taught if s.recipe == "taught" else None
    return [s.vlm, s.naming if s.naming.enabled else None, s.dialogue, taught]


@stage(
    reads=["renders", "view_embeddings"],
    settings=_shaping,
    version=3,
    asks_vlm=lambda s: True,
    hinted=lambda s: s.uses_hints,
    shows=["view", "kind", "text", "confidence"],
    best_first="kind = 'name', confidence",
    key=["view", "kind", "sample"],
    columns={
        **VIEW,
        "kind": (TEXT, "`name` where the VLM was only asked what the object is, else `description`."),
        "sample": (INT, "Which of the view's dialogues this is."),
        "turns": (TEXTS, "The answer to each turn, as the VLM gave it."),
        "text": (TEXT, "The candidate: the last answer, or the caption in it."),
        "confidence": (FLOAT, "Mean |log p| of its tokens; lower is surer. Null if the VLM gives none."),
        "logprob": (FLOAT, "The sum of its tokens' log-probabilities."),
        "clause_truths": (FLOATS, "The chance that each clause is true. Only the taught VLM's have them."),
        **NAME,
        **DETAILS,
    },
    notes={"answers": (TEXT, "What a strong VLM said of the fields in the same reply, as JSON.")},
)
def candidate_captions(objects: Objects, tools: Tools) -> Outcomes:
    """Every dialogue that the VLM held. One that shows several views is listed under the first."""
    from trimarf_assets.agents.annotation import dialogue_candidates
    from trimarf_assets.agents.structured import structured_candidates

    ask = structured_candidates if tools.settings.recipe == "structured" else dialogue_candidates
    return ask(objects, tools.settings, tools)
