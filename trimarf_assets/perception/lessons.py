"""What each step of training shows the model, and its loss."""

from collections.abc import Sequence

import numpy as np
import torch
from torch.nn import functional

from trimarf_assets.agents.colors import COLOR_WORDS, main_colors, outer_colors
from trimarf_assets.agents.subject import Row
from trimarf_assets.models.encoders import Points
from trimarf_assets.perception import scenes
from trimarf_assets.perception.clouds import SHAPES, disguised, shape_of, varied
from trimarf_assets.perception.data import Split
from trimarf_assets.perception.instructions import told
from trimarf_assets.perception.model import REGION_NAMES, Exchange, PointVlm, Sight
from trimarf_assets.perception.reader import QUERIES

_KINDS = ("points", "scene", "both", "points", "scene", "image", "points", "scene", "both", "scene")
"""Steps take these in turn. One kind to a step keeps its rows of about one length."""
_QUESTIONS = 4
_TOLD = 0.4
"""How often a question about a picture comes with the object's name, as those of `ask` do."""
_WARMUP_BATCH = 16
_NO_COLOR = "mixed"
_WORDS = sorted({*COLOR_WORDS.values(), *SHAPES, _NO_COLOR})
_SHARPNESS = 10


def warmup_loss(model: PointVlm, data: Split, random: np.random.Generator) -> torch.Tensor:
    """Teaches the reader without the VLM, on clouds that can be varied without end.

    As in Uni3D, the encoder learns to match each object's stored embedding. And the queries learn to give
    the VLM's own embeddings of the words for a cloud's colours and shape, which it then reads at once.
    """
    things = list(data.things.values())
    chosen = [
        things[index] for index in random.choice(len(things), _WARMUP_BATCH, len(things) < _WARMUP_BATCH)
    ]
    clouds = [varied(thing.points, random) for thing in chosen]
    plain = _WARMUP_BATCH // 4
    clouds[plain:] = [disguised(cloud, random) for cloud in clouds[plain:]]
    encoded = model.reader.encode(clouds)
    tokens = model.reader.project(encoded).float()

    words = torch.stack([model.words(f" {word}")[0] for word in _WORDS]).float() / model.word_scale
    targets = torch.tensor([np.resize(_measured(cloud), QUERIES).tolist() for cloud in clouds]).to(
        words.device
    )
    # Colour words lie close together, so distance alone would hardly tell them apart.
    apart = functional.normalize(words - words.mean(0), dim=-1)
    logits = _SHARPNESS * functional.normalize(tokens - words.mean(0), dim=-1) @ apart.T
    spelling = functional.mse_loss(tokens, words[targets]) + functional.cross_entropy(
        logits.mT.float(), targets
    )

    stored = torch.tensor(np.array([thing.embedding for thing in chosen]), device=words.device)
    guessed = functional.normalize(model.reader.encoder.embedding(encoded[:plain]).float())
    similarities = _SHARPNESS * guessed @ functional.normalize(stored - stored.mean(0)).T
    return spelling + 0.2 * functional.cross_entropy(
        similarities.float(), torch.arange(plain).to(words.device)
    )


def _measured(cloud: Points) -> list[int]:
    colors = (cloud.has_color and main_colors(outer_colors(cloud))) or [_NO_COLOR]
    return [_WORDS.index(word) for word in (shape_of(cloud), colors[0], colors[-1], colors[0])]


def exchanges(data: Split, step: int, count: int, random: np.random.Generator) -> list[Exchange]:
    kind = _KINDS[step % len(_KINDS)]
    if kind == "scene" and data.scenes:
        return [
            _in_scene(data, data.scenes[i], random) for i in random.integers(len(data.scenes), size=count)
        ]
    return [_about(data, id_, kind, random) for id_ in random.choice(list(data.things), count)]


def _about(data: Split, object_id: str, kind: str, random: np.random.Generator) -> Exchange:
    thing, has_image = data.things[object_id], kind in ("image", "both")
    sight = Sight(
        images=(data.view(object_id),) if has_image else (),
        clouds=() if kind == "image" else (varied(thing.points, random),),
    )
    [name] = [row["answer"] for row in thing.examples if row["task"] == "classification"]
    rows = [thing.examples[index] for index in random.permutation(len(thing.examples))[:_QUESTIONS]]
    questions = [
        told(name, row["question"]) if has_image and random.random() < _TOLD else row["question"]
        for row in rows
    ]
    return Exchange(sight, [(question, row["answer"]) for question, row in zip(questions, rows, strict=True)])


def _in_scene(data: Split, rows: Sequence[Row], random: np.random.Generator) -> Exchange:
    members = data.members(rows)
    top = scenes.encoded(scenes.top_view(scenes.on_a_floor(members)))
    order = random.permutation(len(rows))
    sight = Sight((top,), tuple(members[index] for index in order), is_scene=True)
    return Exchange(sight, [(rows[index]["question"], REGION_NAMES[n]) for n, index in enumerate(order)])
