"""The stage that sends doubtful captions to a person."""

from trimarf_assets.lake.table import TEXTS
from trimarf_assets.stages import Objects, Outcomes, Tools, stage


@stage(
    reads=["gated_captions", "renders"],
    settings=lambda s: [s.review],
    version=3,
    shows=["reasons"],
    columns={"reasons": (TEXTS, "Snake-case words. Empty where there is no reason to.")},
)
def review_flags(objects: Objects, tools: Tools) -> Outcomes:
    """Why a person should look at each caption."""
    from trimarf_assets.agents.names import is_vague
    from trimarf_assets.agents.stated import flaws
    from trimarf_assets.agents.words import mentions

    review = tools.settings.review
    for subject in objects:
        (gated,), render = subject.rows("gated_captions"), subject.rows("renders")[0]
        said = ". ".join(gated[column] or "" for column in ("name", "caption", "gist", "long_caption"))
        certainty, truth = gated["name_certainty"], gated["caption_truth"]
        reasons = {
            "below_threshold": not gated["passed"],
            "critical_category": any(mentions(said, category) for category in review.critical_categories),
            "missing_texture": render["missing_textures"],
            "uncertain_name": certainty is not None and certainty < review.min_name_certainty,
            "uncertain_caption": truth is not None and truth < review.min_truth,
            "vague_name": is_vague(gated["name"]),
        }
        held = [reason for reason, holds in reasons.items() if holds]
        yield {"reasons": [*held, *flaws(gated["caption"], gated, render)]}
