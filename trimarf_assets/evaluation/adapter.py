"""The lake's adapter on the test split of `instructions`, laid out as Uni3D-LLM's tables are."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from trimarf_assets.errors import TrimarfError
from trimarf_assets.evaluation.metrics import Estimate, bleu4, mean, share
from trimarf_assets.lake.store import Lake
from trimarf_assets.models.loading import Encoders
from trimarf_assets.perception import adapters, locating, regions, scenes
from trimarf_assets.perception.clouds import box_of, overlap, part
from trimarf_assets.perception.data import Split
from trimarf_assets.perception.model import REGION_NAMES, PointVlm, Sight
from trimarf_assets.progress import Progress

MOST_OBJECTS, MOST_SCENES = 200, 50
_MOST_OPTIONS = 55
"""As many as ShapeNet has classes."""
_CHOICES = ("classification", "color", "shape")
_OWN, _OTHER = "points", "another's points"
_HIT = 0.5
"""The least overlap with the true box."""
_CAPTION_TOKENS = 32

Figures = dict[tuple[str, str], Estimate | None]


def evaluate_adapter(lake: Lake, progress: Progress) -> dict[tuple[str, str], Estimate]:
    """By metric and by what the model was given. The right answers are those of the accepted captions."""
    data, row = Split(lake, "test"), adapters.latest(lake)
    if row is None or len(data.things) < 2:
        raise TrimarfError("Measuring needs a trained adapter, and two or more objects in the test split.")
    model = adapters.load(lake, row)
    figures = _objects(model, data, progress) | _scenes(model, data, Encoders(lake.settings()), progress)
    return {key: figure for key, figure in figures.items() if figure}


def _objects(model: PointVlm, data: Split, progress: Progress) -> Figures:
    """A closed question is answered with the likeliest of the answers that the test objects have."""
    ids = list(data.things)[:MOST_OBJECTS]
    asked = [{row["topic"] or row["task"]: row for row in data.things[id_].examples} for id_ in ids]
    options = {
        kind: list(dict.fromkeys(rows[kind]["answer"] for rows in asked if kind in rows)) for kind in _CHOICES
    }
    hits: dict[tuple[str, str], list[bool]] = defaultdict(list)
    captions: dict[str, list[str]] = defaultdict(list)
    gains = []
    for number, rows in enumerate(asked):
        progress("test objects", number, len(ids))
        image, own = (data.view(ids[number]),), (data.things[ids[number]].points,)
        sights = {
            _OWN: Sight((), own),
            _OTHER: Sight((), (data.things[ids[number - 1]].points,)),
            "image": Sight(image),
            "both": Sight(image, own),
        }
        kinds = [kind for kind in _CHOICES if kind in rows]
        for given, sight in sights.items():
            for kind in kinds:
                right = rows[kind]["answer"]
                offered = sorted([right, *(each for each in options[kind] if each != right)][:_MOST_OPTIONS])
                hits[kind, given].append(
                    offered[model.choose(sight, rows[kind]["question"], offered)] == right
                )
            captions[given].append(model.answer(sight, rows["caption"]["question"], _CAPTION_TOKENS))
        gains.append(np.mean([int(hits[kind, _OWN][-1]) - int(hits[kind, _OTHER][-1]) for kind in kinds]))
    progress("test objects", len(ids), len(ids))
    references = [[rows["caption"]["answer"]] for rows in asked]
    return {
        **{key: share(hits[key]) for key in sorted(hits, key=lambda key: key[0])},
        **{("caption BLEU-4", given): bleu4(texts, references) for given, texts in captions.items()},
        ("gain in accuracy", f"{_OWN} over {_OTHER}"): mean(gains),
    }


def _scenes(model: PointVlm, data: Split, encoders: Encoders, progress: Progress) -> Figures:
    """The interval is over scenes, whose questions are not independent."""
    chosen = data.scenes[:MOST_SCENES]
    rates: dict[str, list[float]] = defaultdict(list)
    for number, rows in enumerate(chosen):
        progress("test scenes", number, len(chosen))
        for given, hits in _grounded(model, data, rows, encoders):
            rates[given].append(float(np.asarray(hits).mean()))
        progress("test scenes", number + 1, len(chosen))
    return {("grounding", given): mean(own) for given, own in rates.items()}


def _grounded(
    model: PointVlm, data: Split, rows: list[dict], encoders: Encoders
) -> Iterator[tuple[str, ArrayLike]]:
    scene = scenes.on_a_floor(data.members(rows))
    found = tuple(part(scene, each) for each in regions.propose(scene)[: len(REGION_NAMES)])
    found = found or (scene,)  # every answer is then wrong
    right = np.array(
        [[overlap(box_of(each.xyz), np.array(row["box"])) >= _HIT for each in found] for row in rows]
    )
    sight, names = Sight((scenes.encoded(scenes.top_view(scene)),), found, True), REGION_NAMES[: len(found)]
    looks = np.array([locating.look_at(scene, each, (), encoders.image_text) for each in found])
    adapter = [model.choose(sight, row["question"], names) for row in rows]
    things = [locating.sought(row["question"]) or "" for row in rows]
    detector = [locating.confidences(thing, looks, encoders.image_text).argmax() for thing in things]
    yield "a random region", right.mean(1)
    yield "the adapter", right[range(len(rows)), adapter]
    yield "the image-text encoder", right[range(len(rows)), detector]
    yield "the best region", right.any(1)
