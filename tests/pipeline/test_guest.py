"""Called from someone's program, the package leaves that process as it found it."""

import json
import os
import subprocess
import sys

from tests.lakes import ROOT, SMALL
from tests.models import checkpoints

SCRIPT = """
import ctypes, gc, json, logging, sys, threading
import torch, transformers
from huggingface_hub.utils import are_progress_bars_disabled
from PIL import Image

asked = []
sys.addaudithook(lambda event, args: event == "ctypes.dlsym" and asked.append(args[1]))
torch.set_num_threads(67)  # more than the machine has, which a process of ours would correct

def state():
    return {
        "threads": torch.get_num_threads(),
        "malloc": "mallopt" in asked,
        "gc": [gc.isenabled(), gc.get_freeze_count()],
        "verbosity": transformers.logging.get_verbosity(),
        "bars": [transformers.logging.is_progress_bar_enabled(), are_progress_bars_disabled()],
        "root": [logging.root.level, len(logging.root.handlers)],
        "cudnn": torch.backends.cuda.cudnn_sdp_enabled(),
        "pixels": Image.MAX_IMAGE_PIXELS,
    }

main, swapped = sys.modules["__main__"], []
sys.addaudithook(lambda event, args: sys.modules["__main__"] is not main and swapped.append(event))
before = state()
from trimarf_assets.models.device import placement
placement()
threads = torch.get_num_threads()
torch.set_num_threads(1)

import trimarf_assets
trimarf_assets.build_definitions("lake")
caption = trimarf_assets.caption(sys.argv[1], "single_view", json.loads(sys.argv[2])).caption
print(json.dumps([before, state() | {"threads": threads}, swapped, caption]))
"""


def test_threads_malloc_collector_logging_and_main_are_left_alone(source, tmp_path):
    encoder = str(checkpoints.transformers_clip(tmp_path / "siglip"))
    settings = dict(pair.split("=") for pair in SMALL[1::2]) | {
        "vlm.model": str(checkpoints.qwen(tmp_path / "vlm")),
        "image_text.model": encoder,
        "cloud_encoder.model": encoder,
        "gate.threshold": 0,
    }
    (tmp_path / "script.py").write_text(SCRIPT)
    command = [sys.executable, "script.py", source / "ball.glb", json.dumps(settings)]
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.stderr == ""
    before, after, swapped, caption = json.loads(done.stdout)
    assert after == before and not swapped and caption
