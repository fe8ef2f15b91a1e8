"""The stage that embeds the views, once, for naming, scoring and search."""

from trimarf_assets.errors import BadObject
from trimarf_assets.lake.table import VECTOR
from trimarf_assets.stages import VIEW, Objects, Outcomes, Tools, stage


@stage(
    reads=["renders"],
    settings=lambda s: [s.image_text],
    key=["view"],
    columns={**VIEW, "embedding": (VECTOR, "A unit vector.")},
)
def view_embeddings(objects: Objects, tools: Tools) -> Outcomes:
    """Each view that is not blank, as the image-text encoder sees it."""
    images = [image for subject in objects for image in subject.images().values()]
    embeddings = dict(zip(images, tools.image_text.embed_images(images), strict=True))
    return [
        [{"view": view, "embedding": embeddings[image]} for view, image in subject.images().items()]
        or BadObject("blank", "Every view of the object is blank.")
        for subject in objects
    ]
