"""`trimarf generate` on a lake of a red barrel, a green tree and a blue vase."""

from dataclasses import dataclass

import numpy as np
import pytest

from tests.fakes import FakeEncoder, FakeVlm
from tests.geometry import builders
from tests.lakes import ROOT, sql, trimarf
from tests.models import checkpoints
from trimarf_assets.editing import generation
from trimarf_assets.editing.prompts import hidden_states
from trimarf_assets.geometry.provenance import provenance_in
from trimarf_assets.models.local import LocalVlm

USES = {"barrel": "store wine", "tree": "give shade", "vase": "hold flowers"}


@dataclass
class KnowingVlm(FakeVlm):
    """It knows what things are for, which the encoder does not."""

    def states(self, chats, count):
        return FakeEncoder().embed_texts([chat.turns[0] for chat in chats])[:, None].repeat(count, 1)


@pytest.fixture
def vlm(monkeypatch):
    def use(chat, sample):
        return next(f"It is something to {use}." for name, use in USES.items() if name in chat.turns[0])

    vlm = KnowingVlm(use)
    monkeypatch.setattr(generation, "local_vlm", lambda settings: vlm)
    return vlm


def test_the_mapping_finds_an_object_by_its_use_and_is_trained_once(lake, vlm, tmp_path):
    out = tmp_path / "made.glb"
    for name, use in USES.items():
        told = trimarf("generate", f"something yellow to {use}", "--out", out, "--lake", lake).succeeds().err
        assert "no new shape" in told and name in told
    assert len(vlm.calls) == 1
    [(sha256,)] = sql(lake, "SELECT sha256 FROM objects JOIN captions USING (object_id) WHERE name = 'vase'")
    assert provenance_in(out.read_bytes()).made_from == [sha256]
    [(red, green, blue)] = builders.surface_colors(builders.load(out))
    assert min(red, green) > 200 > 3 * blue


def test_a_lake_that_is_half_embedded_anew_trains_on_that_half(lake, vlm, tmp_path, caplog):
    anew = ("--set", "image_text.revision=other", "--yes", "--limit", 2, "--until", "view_embeddings")
    trimarf("run", "--lake", lake, *anew).succeeds()
    trimarf("generate", "something to store wine", "--out", tmp_path / "a.glb", "--lake", lake).succeeds()
    assert "Training the mapping on 2 captions" in caplog.text


def test_without_a_lake_it_says_what_it_needs(tmp_path, models):
    trimarf("generate", "a fox", "--out", tmp_path / "a.glb", "--lake", tmp_path / "no").fails("needs a lake")


def test_a_lake_without_captions_or_with_too_few_is_named(lake, tmp_path):
    command = ("generate", "a fox", "--out", tmp_path / "a.glb", "--lake")
    trimarf(*command, lake, "--choice", 99).fails("--choice can be 3 at most")
    trimarf(
        "run", ROOT / "resources/samples/truck.glb", "--until", "objects", "--lake", tmp_path / "bare"
    ).succeeds()
    trimarf(*command, tmp_path / "bare").fails("no captioned object")


def test_a_prompts_hidden_states_do_not_depend_on_its_batch(tmp_path):
    real = LocalVlm(checkpoints.idefics(tmp_path))
    together = hidden_states(["a fox", "something to sit on", "a fox", ""], real)
    alone = hidden_states(["something to sit on"], real)[0]
    apart = [np.abs(each - alone).mean() for each in together]
    assert apart[1] < 0.2 * min(apart[0], apart[3]) and apart[0] == apart[2]
