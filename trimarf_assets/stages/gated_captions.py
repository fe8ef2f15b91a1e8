"""The gating agent's stage."""

from trimarf_assets.errors import TrimarfError
from trimarf_assets.lake.table import BOOL, FLOAT, TEXT
from trimarf_assets.stages import DETAILS, NAME, TRUTH, Objects, Outcomes, Tools, stage


@stage(
    reads=["bandit_selections", "cloud_embeddings"],
    settings=lambda s: [s.gate],
    version=2,
    shows=["caption", "similarity", "threshold", "passed"],
    columns={
        "caption": (TEXT, "The fused caption."),
        "similarity": (
            FLOAT,
            "Cosine of the cloud and the gist, or else the caption. Null without the gate.",
        ),
        "threshold": (FLOAT, "The least similarity that passes. Null without the gate."),
        "passed": (BOOL, "The gate's verdict."),
        **NAME,
        **DETAILS,
        **TRUTH,
        "score": (FLOAT, "The fused caption's score."),
    },
)
def gated_captions(objects: Objects, tools: Tools) -> Outcomes:
    """Each object's caption, and whether its geometry agrees."""
    from trimarf_assets.agents.stated import attributes
    from trimarf_assets.agents.subject import detail_columns, name_columns

    gate = tools.settings.gate
    if gate.enabled and gate.threshold is None:
        raise TrimarfError(
            f"The gate has no threshold for {tools.settings.cloud_encoder.model} as it is set up: "
            "run `trimarf calibrate`, or set gate.threshold."
        )
    fused = [subject.rows("bandit_selections")[0] for subject in objects]
    rows = [
        {"caption": own["caption"], "score": own["score"], "passed": True}
        | name_columns(own)
        | detail_columns(own)
        | attributes(own["caption"], own["name"], own)
        for own in fused
    ]
    if gate.enabled and gate.threshold is not None:
        meanings = tools.cloud.embed_texts([row["gist"] or row["caption"] for row in rows])
        for subject, row, meaning in zip(objects, rows, meanings, strict=True):
            cosine = float(meaning @ subject.rows("cloud_embeddings")[0]["embedding"])
            row |= {"similarity": cosine, "threshold": gate.threshold, "passed": cosine >= gate.threshold}
    return rows
