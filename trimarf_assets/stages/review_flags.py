"""The stage that sends doubtful captions to a person."""

from trimarf_assets.lake.table import TEXTS
from trimarf_assets.stages import Objects, Outcomes, Tools, stage


@stage(
    reads=["gated_captions", "renders"],
    settings=lambda s: [s.review],
    columns={"reasons": (TEXTS, "Snake-case words. Empty where there is no reason to.")},
)
def review_flags(objects: Objects, tools: Tools) -> Outcomes:
    """Why a person should look at each caption."""
    from trimarf_assets.agents.names import is_vague
    from trimarf_assets.agents.wording import comparable

    review = tools.settings.review
    for subject in objects:
        (gated,) = subject.rows("gated_captions")
        said, certainty = comparable(f"{gated['name']}. {gated['caption']}"), gated["name_certainty"]
        reasons = {
            "below_threshold": not gated["passed"],
            "critical_category": any(comparable(category) in said for category in review.critical_categories),
            "missing_texture": any(render["missing_textures"] for render in subject.rows("renders")),
            "uncertain_name": certainty is not None and certainty < review.min_name_certainty,
            "vague_name": is_vague(gated["name"]),
        }
        yield {"reasons": [reason for reason, holds in reasons.items() if holds]}
