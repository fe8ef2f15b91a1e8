"""The default encoders' own forward passes must give what transformers gives."""

import subprocess
import sys
import threading

import numpy as np
import pytest
import torch
import transformers as tf

from tests.models.checkpoints import png
from trimarf_assets.models.builtin import siglip
from trimarf_assets.models.builtin.texts import MiniLm, SiglipQueries, SiglipTokens
from trimarf_assets.models.cores import side_by_side
from trimarf_assets.models.device import Placement
from trimarf_assets.models.embedding import trial_rows
from trimarf_assets.models.prompting import open_image
from trimarf_assets.models.revisions import fetch
from trimarf_assets.models.sentence import MeanPooledEncoder
from trimarf_assets.settings.encoders import ImageText, Sentence

TEXTS = ["A red, low-poly Chair.", "a T/V  set <b>", "Une théière 椅子 🙂", "", "very " * 300]


def picture(size):
    y, x = np.mgrid[:size, :size]
    return png(
        np.stack([x % 256, y * 255 // size, 255 * (np.hypot(x, y - 40) < size / 2)], 2).astype(np.uint8)
    )


def test_siglip_reads_texts_pictures_and_trials_as_transformers_does(monkeypatch):
    monkeypatch.setattr(siglip, "placement", lambda: Placement(torch.device("cpu"), torch.float32))
    folder = fetch(ImageText())
    processor, model = tf.AutoProcessor.from_pretrained(folder), tf.AutoModel.from_pretrained(folder)
    inputs = processor(
        text=TEXTS,
        images=open_image(picture(512)),
        padding="max_length",
        truncation=True,
        return_tensors="pt",
    )
    assert SiglipTokens(folder)(TEXTS).tolist() == inputs["input_ids"].tolist()
    small = processor.image_processor(open_image(picture(160)), do_resize=False, return_tensors="pt")
    with torch.inference_mode():
        expected = model(input_ids=inputs["input_ids"][:1], pixel_values=inputs["pixel_values"])
        seen = model.get_image_features(**small, interpolate_pos_encoding=True)
        trial = trial_rows(seen.pooler_output, seen.last_hidden_state) / 2**0.5
    ours = siglip.Siglip(folder, "test")
    for encoder in (ours, SiglipQueries(folder)):
        assert encoder.embed_texts(TEXTS[:1]) == pytest.approx(expected.text_embeds.numpy(), abs=1e-4)
    assert ours.embed_images([picture(512)]) == pytest.approx(expected.image_embeds.numpy(), abs=1e-4)
    assert ours.embed_trials([picture(160)]) == pytest.approx(trial.numpy(), abs=1e-4)
    assert ours.logit_scale == pytest.approx(model.logit_scale.exp().item())


def test_minilm_reads_sentences_as_transformers_does():
    folder = fetch(Sentence())
    ours, theirs = (encoder(folder).embed_texts(TEXTS) for encoder in (MiniLm, MeanPooledEncoder))
    assert ours == pytest.approx(theirs, abs=5e-4)


def test_a_query_needs_no_torch_and_the_default_models_no_transformers():
    code = """
import sys
from trimarf_assets.models.loading import Encoders
from trimarf_assets.settings.changes import change
encoders = Encoders(change(None))
encoders.query_text.embed_texts(["a chair"]), encoders.sentence.embed_texts(["a chair"])
assert "torch" not in sys.modules
import trimarf_assets.models.local
encoders.cloud
assert "transformers" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_cores_give_results_in_order_and_leave_other_threads_their_count():
    before, later = torch.get_num_threads(), []
    assert side_by_side(lambda n: side_by_side(str, [n])[0], range(40)) == [*map(str, range(40))]
    thread = threading.Thread(target=lambda: later.append(torch.get_num_threads()))
    thread.start()
    thread.join()
    assert later == [before] == [torch.get_num_threads()]
