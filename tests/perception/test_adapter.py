"""The model and its training, on a tiny VLM with random weights."""

import json
import shutil

import numpy as np
import pytest
import safetensors.torch
import torch

from tests.lakes import sql, trimarf
from tests.models.checkpoints import noise
from trimarf_assets.ask.asking import Asker
from trimarf_assets.engine.configure import Change
from trimarf_assets.engine.lakes import open_lake
from trimarf_assets.evaluation.adapter import evaluate_adapter
from trimarf_assets.models import revisions
from trimarf_assets.models.encoders import Points
from trimarf_assets.models.prompting import model_inputs
from trimarf_assets.models.vlm import Chat
from trimarf_assets.perception import adapters, lessons, training, upkeep
from trimarf_assets.perception.data import update_instructions
from trimarf_assets.perception.model import Exchange, PointVlm, Sight
from trimarf_assets.perception.reader import new_encoder

SHORT = [f"perception.training.{pair}" for pair in ("warmup_steps=2", "steps=6", "batch=1", "rank=2")]


def cloud(seed):
    random = np.random.default_rng(seed)
    return Points(random.normal(size=(600, 3)), random.integers(0, 256, (600, 3), np.uint8), True)


@pytest.fixture
def model(tiny_vlm):
    return PointVlm(tiny_vlm, new_encoder(8), rank=2).float()


@pytest.fixture
def trainable(things, tiny_vlm, monkeypatch):
    monkeypatch.setattr(revisions, "fetch", lambda model: tiny_vlm)
    monkeypatch.setattr(training, "fetch", lambda model: tiny_vlm)
    monkeypatch.setattr(lessons, "_WARMUP_BATCH", 4)
    Change(open_lake(things), pairs=SHORT).apply()
    return things


@torch.no_grad()
def test_without_points_an_untrained_model_is_the_plain_vlm(model):
    image, processor = noise(0), model._processor
    inputs = model_inputs(Chat((image,), ("What?",), 0, opening="A cat"), processor, "qwen2_5_vl")
    targets = [*inputs["input_ids"][0, -5:].tolist(), processor.tokenizer.eos_token_id]
    plain = model.vlm(**inputs).logits[0, -6:].log_softmax(-1)[range(6), targets].sum()
    logprobs, tokens = model([Exchange(Sight((image,)), [("What?", "A cat")])])
    assert logprobs.item() == pytest.approx(plain.item(), abs=1e-3) and tokens.tolist() == [6]


@torch.no_grad()
def test_a_pair_sees_its_own_sight_and_nothing_else(model):
    sights = Sight((noise(0),), (cloud(0),)), Sight((), (cloud(1), cloud(2)), is_scene=True)
    pairs = [("What is it?", "A cat."), ("Colour?", "Red.<|im_end|>")]
    together, tokens = model([Exchange(sight, pairs) for sight in sights])
    alone = torch.cat([model([Exchange(sight, [pair])])[0] for sight in sights for pair in pairs])
    assert together.tolist() == pytest.approx(alone.tolist(), abs=1e-3)
    assert tokens.tolist() == [7, 15] * 2  # a special token that is spelt out stays text
    assert model([Exchange(Sight((noise(0),), (cloud(3),)), pairs)])[0][0] != together[0]


def test_an_interrupted_training_ends_as_an_unbroken_one(trainable, tmp_path, monkeypatch):
    broken = open_lake(shutil.copytree(trainable, tmp_path / "broken"))
    trimarf("train", "--lake", trainable).succeeds()
    whole = adapters.latest(open_lake(trainable))
    assert (whole["objects"], len(whole["warmup_losses"]), len(whole["losses"])) == (4, 2, 6)
    assert json.loads(whole["data_versions"])["instructions"] == 1

    def interrupt(phase, done, total):
        if done == 4:
            raise KeyboardInterrupt

    monkeypatch.setattr(training, "CHECKPOINT_SECONDS", 0)
    update_instructions(broken)
    with pytest.raises(KeyboardInterrupt):
        upkeep.update_adapter(broken, interrupt)
    steps = []
    resumed = upkeep.update_adapter(broken, lambda phase, done, total: steps.append(done))
    assert steps == [2, 4, 5, 6] and resumed["losses"] == whole["losses"]
    [one], [other] = (list((lake / "weights").iterdir()) for lake in (trainable, broken.path))
    assert one.read_bytes() == other.read_bytes()
    tensors = safetensors.torch.load_file(one)
    assert all(tensor.any() for name, tensor in tensors.items() if "lora_B" in name)
    assert all(name.startswith("reader.") or "lora_" in name for name in tensors)
    assert upkeep.update_adapter(broken, lambda *step: pytest.fail("It trained again.")) == resumed

    assert Asker(broken).ask("vase", "What is it?").used_points
    assert not Asker(broken, use_adapter=False).ask("vase", "What is it?").used_points
    with monkeypatch.context() as bare:
        bare.setattr(adapters, "find_spec", lambda name: None)
        assert "--extra" in trimarf("ask", "vase", "What is it?", "--lake", broken).succeeds().err
    Change(broken, pairs=["perception.instructions.test_share=0.999"]).apply()
    update_instructions(broken)
    monkeypatch.setattr("trimarf_assets.evaluation.adapter.MOST_OBJECTS", 2)
    monkeypatch.setattr("trimarf_assets.evaluation.adapter.MOST_SCENES", 1)
    figures = evaluate_adapter(broken, lambda *step: None)
    assert figures["color", "another's points"].objects == 2
    assert figures["grounding", "a random region"].value <= 0.25


def test_what_cannot_be_trained_is_refused_at_once(things, monkeypatch):
    endpoint = ("--set", "vlm.base_url=http://127.0.0.1:9/v1", "--yes")
    trimarf("train", "--lake", things, *endpoint).fails("perception.training.model")
    monkeypatch.setattr(adapters, "find_spec", lambda name: None)
    trimarf("run", "--lake", things, "--until", "adapters").fails("`perception` extra")
    assert not sql(things, "FROM instructions")
