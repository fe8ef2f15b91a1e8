"""The aggregation agent's first stage: clusters and scores."""

from trimarf_assets.errors import BadObject
from trimarf_assets.lake.table import BOOL, FLOAT, FLOATS, INT, TEXT, TEXTS
from trimarf_assets.stages import NAME, VIEW, Objects, Outcomes, Tools, stage


@stage(
    reads=["candidate_captions", "view_embeddings", "point_clouds", "renders"],
    settings=lambda s: [s.sentence, s.sentence.eps, s.scoring],
    shows="text",
    key=["view", "sample"],
    columns={
        **VIEW,
        "sample": (INT, "The dialogue, as in `candidate_captions`."),
        "text": (TEXT, "Whole sentences about the object, without the claims that failed their check."),
        "dropped": (TEXTS, "The colours and parts that failed their check."),
        "cluster": (INT, "Its DBSCAN cluster among the view's descriptions."),
        "canonical": (BOOL, "Whether it is its cluster's best, and so an arm of the bandit."),
        "confidence_score": (FLOAT, "S_conf = exp(-confidence). Null if the VLM gives no confidence."),
        "logprob": (FLOAT, "As in `candidate_captions`."),
        "agreement": (FLOAT, "Mean cosine with the other descriptions. Stands in for a null S_conf."),
        "views": (TEXTS, "The views that `cosines` and `rewards` refer to."),
        "cosines": (FLOATS, "Its image-text cosine with each view."),
        "rewards": (FLOATS, "Its score against each view: the evidence that the bandit draws from."),
        "relevance": (FLOAT, "w, the softmax of the cosines of the view's descriptions."),
        "score": (FLOAT, "(1 - alpha) S_conf + alpha w."),
        **NAME,
    },
)
def caption_scores(objects: Objects, tools: Tools) -> Outcomes:
    """Each description, cleaned, clustered and scored."""
    import numpy as np

    from trimarf_assets.agents.aggregation import descriptions, scored

    settings = tools.settings
    described = {subject: descriptions(subject, settings) for subject in objects}
    texts = list(dict.fromkeys(row["text"] for rows in described.values() for row in rows))
    encoded = zip(tools.sentence.embed_texts(texts), tools.image_text.embed_texts(texts), strict=True)
    embeddings = dict(zip(texts, encoded, strict=True))
    scale = tools.image_text.logit_scale if settings.scoring.logit_scale else 1.0
    for subject, own in described.items():
        if own:
            meanings, looks = map(np.array, zip(*(embeddings[row["text"]] for row in own), strict=True))
            yield scored(own, meanings, looks, subject.view_embeddings(), scale, settings)
        else:
            yield BadObject("no_description", "Nothing that the VLM said was about the object.")
