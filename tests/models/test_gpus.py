"""The choices that are made about GPUs, with torch's answers about the cards stood in for."""

from functools import partial
from types import SimpleNamespace

import pytest
import torch
import yaml
from transformers import AutoModelForImageTextToText

from tests.models import checkpoints
from trimarf_assets.errors import TrimarfError
from trimarf_assets.models import cards, device
from trimarf_assets.shipped import RESOURCES

GIB = 2**30


@pytest.fixture
def free(monkeypatch):
    """Each card's free bytes, for the test to fill in."""
    sizes = []
    monkeypatch.setattr(torch.cuda, "device_count", lambda: len(sizes))
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda card: (sizes[getattr(card, "index", card)], 0))
    return sizes


def lying_on(*indices):
    weights = [SimpleNamespace(device=torch.device("cuda", index)) for index in indices]
    return SimpleNamespace(parameters=lambda: weights)


def test_the_cards_are_filled_in_turn_and_attention_gets_the_roomiest_in_use(free):
    free += [80 * GIB, 2 * GIB, 40 * GIB]
    asked = {}
    cards.spread(lambda **options: asked.update(options) or lying_on(0, 2))
    assert asked == {"device_map": "sequential", "max_memory": {0: 76 * GIB, 1: 0, 2: 40 * GIB}}
    free[:] = [4 * GIB, 9 * GIB, 40 * GIB]
    assert [cards.roomiest_card(lying_on(*used)).index for used in ([0], [0, 1])] == [0, 1]


def test_a_model_that_no_card_holds_is_refused_rather_than_run_from_the_disk(free, tmp_path):
    free.append(1)
    with pytest.raises(TrimarfError, match="Choose a smaller model"):
        cards.spread(partial(AutoModelForImageTextToText.from_pretrained, checkpoints.qwen(tmp_path)))


@pytest.mark.parametrize(
    ("file", "visible", "is_told"), [("nvidia0", "0", 1), ("nvidia0", "", 0), ("null", "0", 0)]
)
def test_a_gpu_that_torch_cannot_use_is_told_of(tmp_path, monkeypatch, caplog, file, visible, is_told):
    def init():
        raise RuntimeError("The NVIDIA driver on your system is too old (found version 12040).")

    (tmp_path / file).touch()
    monkeypatch.setenv("PATH", "")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    monkeypatch.setattr(device, "_DEVICE_FILES", tmp_path)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.cuda, "init", init)
    device.placement.__wrapped__()
    assert caplog.text.count("too old") == is_told


def test_cudnn_attention_is_off_while_a_model_runs():
    torch.backends.cuda.enable_cudnn_sdp(True)
    with device.inference():
        assert not torch.backends.cuda.cudnn_sdp_enabled()
    assert torch.backends.cuda.cudnn_sdp_enabled()


def test_on_kubernetes_no_image_is_pulled_again_and_the_models_outlive_a_pod():
    listed = yaml.safe_load((RESOURCES / "deployment" / "kubernetes.yaml").read_text())["items"]
    items = {item["metadata"]["name"]: item for item in listed}
    pods = {
        name: item["spec"]["template"]["spec"] for name, item in items.items() if item["kind"] == "Deployment"
    }
    [image] = {container["image"] for pod in pods.values() for container in pod["containers"]}
    assert image.partition(":")[2] not in ("", "latest")
    [worker], [volume] = (pods["trimarf-model"][key] for key in ("containers", "volumes"))
    assert {"name": "HF_HOME", "value": worker["volumeMounts"][0]["mountPath"]} in worker["env"]
    assert items[volume["persistentVolumeClaim"]["claimName"]]["kind"] == "PersistentVolumeClaim"
