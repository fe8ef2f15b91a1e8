"""The aggregation agent's second stage: the bandit, and fusion."""

from trimarf_assets.lake.table import BOOL, FLOAT, FLOATS, TEXT, TEXTS
from trimarf_assets.stages import DETAILS, NAME, TRUTH, VIEW, Objects, Outcomes, Tools, stage


@stage(
    reads=["caption_scores"],
    settings=lambda s: [
        s.selection.without("priors", "learning_rate"),
        s.fusion if s.fusion.method == "merge" else s.fusion.without("merge"),
    ],
    version=2,
    asks_vlm=lambda s: s.fusion.method == "merge",
    shows=["caption", "score"],
    key=["view"],
    columns={
        **VIEW,
        "caption": (TEXT, "The fused caption, the same on each of the object's rows."),
        "score": (FLOAT, "The fused caption's score."),
        **NAME,
        **DETAILS,
        **TRUTH,
    },
    notes={
        "arms": (TEXTS, "The view's canonical descriptions."),
        "pulls": (FLOATS, "How often each arm was pulled. Zeros where the strategy is no bandit."),
        "values": (FLOATS, "What the strategy made of each arm: for a bandit, its mean reward."),
        "prior": (FLOAT, "The prior that this view's arms started from."),
        "text": (TEXT, "The view's winning description."),
        "view_score": (FLOAT, "The winner's score."),
        "leading": (BOOL, "Whether the caption's first sentence came from this view."),
    },
)
def bandit_selections(objects: Objects, tools: Tools) -> Outcomes:
    """Each view's arms and winner, beside the object's fused caption."""
    from trimarf_assets.agents.aggregation import choices_of, selections
    from trimarf_assets.agents.fusion import merge_chat

    fusion = tools.settings.fusion
    choices = {subject: choices_of(subject, tools.settings.selection) for subject in objects}
    merged = {}
    if fusion.method == "merge":
        chats = [merge_chat(own, fusion.merge, subject.seed("merge")) for subject, own in choices.items()]
        merged = dict(zip(objects, tools.vlm.reply(chats), strict=True))
    return [selections(subject, own, fusion, merged.get(subject)) for subject, own in choices.items()]
