"""The optional stage that writes Cap3descript's paragraph."""

from trimarf_assets.lake.table import BOOL, FLOAT, TEXT, TEXTS
from trimarf_assets.stages import Objects, Outcomes, Tools, each, stage


@stage(
    reads=["objects", "orientations", "point_clouds", "cloud_embeddings"],
    after_review=True,
    settings=lambda s: [s.perception.descriptions, s.vlm, s.views, s.gate, s.language, s.scoring.verify],
    version=2,
    asks_vlm=lambda s: True,
    shows=["description", "passed"],
    columns={
        "caption": (TEXT, "The accepted caption, with which the paragraph begins."),
        "description": (TEXT, "The paragraph."),
        "views": (TEXTS, "The views that were described, and `point_cloud`."),
        "view_texts": (TEXTS, "What the VLM said of each."),
        "dropped": (
            TEXTS,
            "Sentences of the merged answer that say nothing new, or what too few views bore out.",
        ),
        "similarity": (FLOAT, "Cosine of the point cloud and the paragraph. Null without the gate."),
        "threshold": (FLOAT, "The least similarity that passes. Null without the gate."),
        "passed": (BOOL, "The gate's verdict."),
    },
)
def descriptions(objects: Objects, tools: Tools) -> Outcomes:
    """A paragraph for each accepted object, merged from descriptions of eight views and of its cloud."""
    from trimarf_assets.perception.describing import describe

    views = tools.settings.views
    eight = views if views.set == "scene" else views.model_copy(update={"set": "oblique8"})
    drawn = dict(zip(objects, tools.meshes(objects, eight), strict=True))
    seen = {s: s.with_rows(renders=rows) for s, rows in drawn.items() if rows and isinstance(rows, list)}
    paragraph = describe(list(seen.values()), tools.settings, tools)
    return each(objects, lambda subject: paragraph(seen[subject]) if subject in seen else drawn[subject])
