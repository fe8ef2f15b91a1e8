"""The stage that embeds the point clouds for the gate."""

from trimarf_assets.lake.table import VECTOR
from trimarf_assets.stages import Objects, Outcomes, Tools, stage


@stage(
    reads=["point_clouds"],
    settings=lambda s: [s.cloud_encoder],
    columns={"embedding": (VECTOR, "A unit vector.")},
)
def cloud_embeddings(objects: Objects, tools: Tools) -> Outcomes:
    """Each point cloud, as the gate's encoder sees it."""
    embeddings = tools.cloud.embed_clouds([subject.points() for subject in objects])
    return [{"embedding": embedding} for embedding in embeddings]
