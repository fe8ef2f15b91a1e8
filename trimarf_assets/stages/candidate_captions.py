"""The annotation agent's stage."""

from trimarf_assets.lake.table import BOOL, FLOAT, INT, TEXT, TEXTS
from trimarf_assets.stages import NAME, VIEW, Objects, Outcomes, Tools, each, stage


@stage(
    reads=["renders", "view_embeddings"],
    settings=lambda s: [s.vlm, s.naming if s.naming.enabled else None, s.dialogue],
    asks_vlm=lambda s: True,
    hinted=lambda s: s.uses_hints,
    shows="text",
    key=["view", "kind", "sample"],
    columns={
        **VIEW,
        "kind": (TEXT, "`name` where the VLM was only asked what the object is, else `description`."),
        "sample": (INT, "Which of the view's dialogues this is."),
        "turns": (TEXTS, "The answer to each turn, as the VLM gave it."),
        "text": (TEXT, "The last answer: the candidate."),
        "confidence": (FLOAT, "Mean |log p| of its tokens; lower is surer. Null if the VLM gives none."),
        "logprob": (FLOAT, "The sum of its tokens' log-probabilities."),
        "cut_off": (BOOL, "Whether it ran into the token limit."),
        **NAME,
    },
)
def candidate_captions(objects: Objects, tools: Tools) -> Outcomes:
    """Every dialogue that the VLM held about a view."""
    from trimarf_assets.agents.annotation import ask_about, candidates

    cases = ask_about(objects, tools.settings, tools)
    return each(objects, lambda subject: candidates(cases[subject]))
