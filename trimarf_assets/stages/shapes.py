"""The stage that sums up each object's shape, for grouping."""

from trimarf_assets.lake.table import VECTOR
from trimarf_assets.stages import Objects, Outcomes, Tools, stage


@stage(reads=["point_clouds"], columns={"signature": (VECTOR, "Nearly the same for every copy of a shape.")})
def shapes(objects: Objects, tools: Tools) -> Outcomes:
    """A few numbers for each point cloud that do not change when the object is turned, sized or coloured."""
    from trimarf_assets.agents.shapes import signature

    return [{"signature": signature(subject.points().xyz)} for subject in objects]
