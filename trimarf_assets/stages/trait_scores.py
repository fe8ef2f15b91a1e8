"""The stage that judges what kind of asset each object is."""

from trimarf_assets.lake.table import BOOL, FLOAT
from trimarf_assets.stages import Objects, Outcomes, Tools, stage


@stage(
    reads=["renders", "view_embeddings", "point_clouds"],
    settings=lambda s: [s.traits],
    shows=["quality", "scene_score", "multi_object_score", "primitive_score", "is_nsfw"],
    columns={
        "quality": (FLOAT, "From 0 to 1. Below 0.5 is junk. Null under the `scene` views."),
        "scene_score": (FLOAT, "From 0 to 1: it is a place, and not a thing."),
        "multi_object_score": (FLOAT, "From 0 to 1: it is several separate things."),
        "primitive_score": (FLOAT, "From 0 to 1: it is a bare shape that depicts nothing."),
        "base_score": (FLOAT, "From 0 to 1: it is a scan with a patch of its ground."),
        "nsfw_score": (FLOAT, "From `traits.nsfw_classifier`, or else for `traits.nsfw_concepts`."),
        "aesthetic_score": (FLOAT, "From `traits.aesthetic_classifier`. Null without one."),
        "is_nsfw": (BOOL, "Whether `nsfw_score` reaches `traits.nsfw_threshold`."),
        "is_flat": (BOOL, "Whether it is a sheet, at most 2% as thick as it is long."),
        "review_several_objects": (BOOL, "The setting of that name, for the SQL models."),
    },
)
def trait_scores(objects: Objects, tools: Tools) -> Outcomes:
    """Each object's quality and kind, from its stored views, embeddings and cloud. `traits` shows them."""
    from trimarf_assets.agents.traits import judge

    return [judge(subject, tools.settings, tools) for subject in objects]
