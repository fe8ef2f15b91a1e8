import numpy as np
import pytest
import torch
import transformers as tf

from tests.models import checkpoints
from tests.models.checkpoints import noise, png
from trimarf_assets.agents.names import vocabulary_names
from trimarf_assets.agents.naming import phrase
from trimarf_assets.errors import TrimarfError
from trimarf_assets.models import vocabulary_store
from trimarf_assets.models.encoders import Points
from trimarf_assets.models.loading import Encoders
from trimarf_assets.models.prompting import open_image
from trimarf_assets.models.revisions import pin
from trimarf_assets.models.uni3d import Uni3dNetwork, farthest_points
from trimarf_assets.settings.changes import change


def encoders(*pairs):
    return Encoders(change(None, [], pairs))


def cloud(shape, color, count=4000):
    xyz = np.random.default_rng(0).normal(size=(count, 3)).astype(np.float32)
    xyz /= np.linalg.norm(xyz, ord=2 if shape == "ball" else np.inf, axis=1, keepdims=True)
    return Points(xyz / np.linalg.norm(xyz, axis=1).max(), np.full(xyz.shape, color, np.uint8), True)


def test_the_shipped_threshold_parts_true_captions_of_clouds_from_swapped_ones():
    settings = pin(change(None))
    gate = Encoders(settings).cloud
    clouds = gate.embed_clouds([cloud("ball", (220, 20, 20)), cloud("cube", (20, 40, 220))])
    cosines = clouds @ gate.embed_texts(["A red ball.", "A blue cube."]).T
    assert (cosines >= settings.gate.threshold).tolist() == [[True, False], [False, True]]


def test_siglip_sees_pictures_and_its_vocabulary_is_shipped_up_to_date(tmp_path, monkeypatch):
    settings = pin(change(None))
    siglip = Encoders(settings).image_text
    pictures = siglip.embed_images(
        [png(np.full((64, 64, 3), c, np.uint8)) for c in ((255, 0, 0), (0, 0, 255))]
    )
    assert (pictures @ siglip.embed_texts(["red", "blue"]).T).argmax(1).tolist() == [0, 1]

    monkeypatch.setattr(vocabulary_store, "cached_assets_path", lambda _: tmp_path)
    texts = [phrase(name) for name in vocabulary_names(settings.naming.vocabulary)]
    store = vocabulary_store.VocabularyStore(settings.image_text.revision)
    shipped = store.rows(texts, lambda new: pytest.fail(f"Not shipped: {new[:5]}"))
    assert (shipped[::500] * siglip.embed_texts(texts[::500])).sum(1).min() > 0.995


def test_a_vocabulary_is_embedded_once_across_processes(tmp_path, monkeypatch):
    monkeypatch.setattr(vocabulary_store, "cached_assets_path", lambda _: tmp_path)
    asked = []

    def embed(texts):
        asked.extend(texts)
        return np.eye(3)[[len(text) for text in texts]]

    vocabulary_store.VocabularyStore("rev").rows(["a"], embed)
    assert vocabulary_store.VocabularyStore("rev").rows(["bb", "a"], embed).argmax(1).tolist() == [2, 1]
    assert asked == ["a", "bb"]


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return checkpoints.clip(tmp_path_factory.mktemp("clip"))


def test_open_clip_gives_its_own_librarys_embeddings(clip):
    import open_clip

    encoder = encoders(f"image_text.model={clip}", "image_text.library=open_clip").image_text
    model, _ = open_clip.create_model_from_pretrained(f"local-dir:{clip}")
    expected = model.eval().encode_text(open_clip.tokenize(["a cat"]), normalize=True).detach().numpy()
    assert (encoder.embed_texts(["a cat"]) @ expected.T).item() > 0.999
    assert np.linalg.norm(encoder.embed_images([noise(0), noise(1)]), axis=1) == pytest.approx([1, 1])


def test_clip_in_transformers_format_matches_the_untuned_model(tmp_path):
    folder = checkpoints.transformers_clip(tmp_path)
    encoder = encoders(f"image_text.model={folder}").image_text
    processor = tf.AutoProcessor.from_pretrained(folder)
    inputs = processor(text=["a cat<|im_end|>"], images=[open_image(noise(0))], return_tensors="pt")
    expected = tf.AutoModel.from_pretrained(folder)(**inputs)
    assert encoder.embed_texts(["A cat"])[0] @ expected.text_embeds[0].detach().numpy() > 0.999
    assert encoder.embed_images([noise(0)])[0] @ expected.image_embeds[0].detach().numpy() > 0.999


def test_roberta_is_mean_pooled_without_its_padding(tmp_path):
    folder = checkpoints.roberta(tmp_path)
    together = encoders(f"sentence.model={folder}").sentence.embed_texts(["cup", "a much longer text"])
    alone = tf.AutoModel.from_pretrained(folder)(
        **tf.AutoTokenizer.from_pretrained(folder)(["cup"], return_tensors="pt")
    )
    expected = torch.nn.functional.normalize(alone.last_hidden_state.mean(1))[0].detach().numpy()
    assert together[0] == pytest.approx(expected, abs=1e-5)


def uni3d(folder, clip, width):
    torch.manual_seed(0)
    weights = {f"point_encoder.{k}": w for k, w in Uni3dNetwork(192, 32, width).state_dict().items()}
    torch.save({"module": weights | {"logit_scale": torch.ones(())}}, folder / "model.pt")
    keys = {"model": clip, "library": "open_clip", "uni3d.model": folder, "uni3d.file": "model.pt"}
    return encoders(*(f"cloud_encoder.{key}={value}" for key, value in keys.items())).cloud


def test_uni3d_loads_a_published_layout_and_embeds_each_cloud_alone(tmp_path, clip):
    encoder = uni3d(tmp_path, clip, width=24)
    clouds = [cloud("ball", (200, 0, 0), 600), cloud("cube", (0, 0, 200), 600)]
    both = encoder.embed_clouds(clouds)
    assert both[1] == pytest.approx(encoder.embed_clouds(clouds[1:])[0], abs=1e-4)
    assert both[0] != pytest.approx(both[1], abs=1e-3)


def test_uni3d_refuses_a_text_encoder_of_another_width(tmp_path, clip):
    with pytest.raises(TrimarfError, match="trained against"):
        uni3d(tmp_path, clip, width=16)


def test_farthest_points_start_at_the_first_and_skip_the_origin():
    line = torch.tensor([[[x, 0, 0] for x in (1.0, 0.9, 0.0, 0.2, -1.0)]])
    assert farthest_points(line, 3)[0, :, 0].tolist() == pytest.approx([1, -1, 0.2])
