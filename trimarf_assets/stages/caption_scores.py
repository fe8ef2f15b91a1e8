"""The aggregation agent's first stage: clusters and scores."""

from trimarf_assets.errors import BadObject
from trimarf_assets.lake.table import BOOL, FLOAT, FLOATS, INT, TEXT, TEXTS
from trimarf_assets.stages import DETAILS, NAME, TRUTH, VIEW, Objects, Outcomes, Tools, stage


@stage(
    reads=["candidate_captions", "view_embeddings", "renders"],
    settings=lambda s: [s.sentence, s.sentence.eps, s.scoring],
    version=3,
    shows=["view", "text", "score"],
    best_first="score DESC",
    key=["view", "sample"],
    columns={
        **VIEW,
        "sample": (INT, "The dialogue, as in `candidate_captions`."),
        "text": (TEXT, "The candidate, less an unfinished last sentence and the dropped clauses."),
        "dropped": (TEXTS, "The taught VLM's clauses that failed their check."),
        "cluster": (INT, "Its DBSCAN cluster among the view's descriptions."),
        "canonical": (BOOL, "Whether it is its cluster's best, and so an arm of the bandit."),
        "confidence_score": (FLOAT, "S_conf: exp(-confidence), or how much the kept clauses are worth."),
        "logprob": (FLOAT, "As in `candidate_captions`."),
        "agreement": (FLOAT, "Mean cosine with the other descriptions. Stands in for a null S_conf."),
        "views": (TEXTS, "The views that `cosines` and `rewards` refer to."),
        "cosines": (FLOATS, "Its image-text cosine with each view."),
        "rewards": (FLOATS, "Its score against each view: the evidence that the bandit draws from."),
        "relevance": (FLOAT, "w, the softmax of the cosines of the view's descriptions."),
        "score": (FLOAT, "(1 - alpha) S_conf + alpha w."),
        **NAME,
        **DETAILS,
        **TRUTH,
    },
)
def caption_scores(objects: Objects, tools: Tools) -> Outcomes:
    """Each description, checked, clustered and scored."""
    import numpy as np

    from trimarf_assets.agents.aggregation import descriptions, scored

    settings = tools.settings
    described = {subject: descriptions(subject, settings.scoring) for subject in objects}
    texts = list(dict.fromkeys(row["text"] for rows in described.values() for row in rows))
    encoded = zip(tools.sentence.embed_texts(texts), tools.image_text.embed_texts(texts), strict=True)
    embeddings = dict(zip(texts, encoded, strict=True))
    scale = tools.image_text.logit_scale if settings.scoring.logit_scale else 1.0
    for subject, own in described.items():
        if own:
            meanings, looks = map(np.array, zip(*(embeddings[row["text"]] for row in own), strict=True))
            yield scored(own, meanings, looks, subject.view_embeddings(), scale, settings)
        else:
            yield BadObject("no_description", "None of the VLM's answers held a word.")
