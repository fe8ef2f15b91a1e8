"""The default models, computed straight from their published files.

Importing transformers takes longer than captioning an object, and several times as long as a search. So these
few models have forward passes of their own, which the tests compare with transformers'. Any other model is
left to that library.
"""

import json
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer

WEIGHTS, _TOKENIZER = "model.safetensors", "tokenizer.json"
SIGLIP = ("siglip-base-patch16-224",)
SMOLVLM = ("smolvlm-256m-instruct", "smolvlm-500m-instruct")
MINILM = ("all-minilm-l6-v2",)


def is_one_of(names: tuple[str, ...], model: str, folder: Path) -> bool:
    """From the hub, or from a folder that has the model's name and its files."""
    return Path(model).name.lower() in names and all((folder / f).is_file() for f in (WEIGHTS, _TOKENIZER))


def config_of(folder: Path) -> dict[str, Any]:
    return json.loads((folder / "config.json").read_bytes())


def tokenizer_of(folder: Path) -> Tokenizer:
    """It neither pads nor truncates, whatever the file says."""
    tokenizer = Tokenizer.from_buffer((folder / _TOKENIZER).read_bytes())
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer
