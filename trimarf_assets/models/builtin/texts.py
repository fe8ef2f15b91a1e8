"""Text encoders in numpy. A search reads one text, and importing torch would be most of its time."""

import json
import math
import mmap
import string
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from trimarf_assets.models.builtin import WEIGHTS, config_of, tokenizer_of
from trimarf_assets.models.encoders import CachingTextEncoder

# SigLIP's base size. Its config.json leaves out what transformers takes by default.
LAYERS, HEADS, EPSILON = 12, 12, 1e-6
_PLACES, _END = 64, "</s>"
_UNPUNCTUATED = str.maketrans("", "", string.punctuation)
_LONGEST_SENTENCE = 256
_SENTENCES_AT_ONCE = 32
_TYPES = {"F32": "<f4", "F16": "<f2"}


class SiglipTokens:
    def __init__(self, folder: Path) -> None:
        self._tokenizer = tokenizer_of(folder)
        self._tokenizer.enable_truncation(_PLACES)
        self._tokenizer.enable_padding(length=_PLACES, pad_id=self._tokenizer.token_to_id(_END))

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        """(n, places). SigLIP was trained on words without punctuation, padded to its full length."""
        return np.array([self._tokenizer.encode(text.translate(_UNPUNCTUATED)).ids for text in texts])


class _Network(CachingTextEncoder):
    def __init__(self, folder: Path, heads: int, epsilon: float) -> None:
        super().__init__()
        self._arrays, self._heads, self._epsilon = _mapped(folder / WEIGHTS), heads, epsilon

    def _weight(self, name: str) -> np.ndarray:
        return self._arrays[f"{name}.weight"]

    def _linear(self, name: str, inputs: np.ndarray) -> np.ndarray:
        outputs = inputs.reshape(-1, inputs.shape[-1]) @ self._weight(name).T + self._arrays[f"{name}.bias"]
        return outputs.reshape(*inputs.shape[:-1], -1)

    def _norm(self, name: str, inputs: np.ndarray) -> np.ndarray:
        centred = inputs - inputs.mean(-1, keepdims=True)
        spread = np.sqrt((centred * centred).mean(-1, keepdims=True) + self._epsilon)
        return centred / spread * self._weight(name) + self._arrays[f"{name}.bias"]

    def _attention(self, names: Sequence[str], inputs: np.ndarray) -> np.ndarray:
        """`names` are the layers that give the queries, the keys and the values."""
        query, key, value = (
            self._linear(name, inputs).reshape(*inputs.shape[:2], self._heads, -1).swapaxes(1, 2)
            for name in names
        )
        scores = query @ key.swapaxes(2, 3) / math.sqrt(query.shape[-1])
        weights = np.exp(scores - scores.max(-1, keepdims=True))
        return (weights @ value / weights.sum(-1, keepdims=True)).swapaxes(1, 2).reshape(inputs.shape)

    def _mlp(self, up: str, down: str, inputs: np.ndarray) -> np.ndarray:
        wide = self._linear(up, inputs)
        gate = np.tanh(math.sqrt(2 / math.pi) * wide * (1 + 0.044715 * wide * wide))
        return self._linear(down, 0.5 * wide * (1 + gate))


class SiglipQueries(_Network):
    """In float32, so for many texts it is slower than `Siglip`."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder, HEADS, EPSILON)
        self._tokens = SiglipTokens(folder)

    def _embed_new(self, texts: Sequence[str]) -> np.ndarray:
        hidden = self._weight("text_model.embeddings.token_embedding")[self._tokens(texts)].astype(np.float32)
        hidden += self._weight("text_model.embeddings.position_embedding")
        for layer in (f"text_model.encoder.layers.{n}" for n in range(LAYERS)):
            qkv = [f"{layer}.self_attn.{part}_proj" for part in "qkv"]
            mixed = self._attention(qkv, self._norm(f"{layer}.layer_norm1", hidden))
            hidden += self._linear(f"{layer}.self_attn.out_proj", mixed)
            hidden += self._mlp(
                f"{layer}.mlp.fc1", f"{layer}.mlp.fc2", self._norm(f"{layer}.layer_norm2", hidden)
            )
        return _unit(
            self._linear("text_model.head", self._norm("text_model.final_layer_norm", hidden[:, -1]))
        )


class MiniLm(_Network):
    """A BERT whose tokens are mean-pooled. Its GELU is the tanh form, within 0.0005 of the exact one."""

    def __init__(self, folder: Path) -> None:
        config = config_of(folder)
        super().__init__(folder, config["num_attention_heads"], config["layer_norm_eps"])
        self._layers, self._tokenizer = config["num_hidden_layers"], tokenizer_of(folder)
        self._tokenizer.enable_truncation(_LONGEST_SENTENCE)

    def _embed_new(self, texts: Sequence[str]) -> np.ndarray:
        """Texts of as many tokens go together, so none is padded."""
        tokens = [self._tokenizer.encode(text).ids for text in texts]
        lengths = np.array([len(own) for own in tokens])
        rows = np.empty((len(texts), self._weight("embeddings.LayerNorm").size), np.float32)
        for length in set(lengths):
            alike = np.flatnonzero(lengths == length)
            for some in np.split(alike, range(_SENTENCES_AT_ONCE, len(alike), _SENTENCES_AT_ONCE)):
                rows[some] = self._outputs(np.array([tokens[row] for row in some])).sum(1)
        return _unit(rows)

    def _outputs(self, tokens: np.ndarray) -> np.ndarray:
        hidden = self._weight("embeddings.word_embeddings")[tokens].astype(np.float32)
        hidden += self._weight("embeddings.position_embeddings")[: tokens.shape[1]]
        hidden = self._norm(
            "embeddings.LayerNorm", hidden + self._weight("embeddings.token_type_embeddings")[0]
        )
        for layer in (f"encoder.layer.{n}" for n in range(self._layers)):
            mixed = self._attention(
                [f"{layer}.attention.self.{p}" for p in ("query", "key", "value")], hidden
            )
            hidden += self._linear(f"{layer}.attention.output.dense", mixed)
            hidden = self._norm(f"{layer}.attention.output.LayerNorm", hidden)
            hidden += self._mlp(f"{layer}.intermediate.dense", f"{layer}.output.dense", hidden)
            hidden = self._norm(f"{layer}.output.LayerNorm", hidden)
        return hidden


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def _mapped(path: Path) -> dict[str, np.ndarray]:
    """A safetensors file's float arrays. That library would copy each, which takes longer than using it."""
    with path.open("rb") as file:
        content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    start = 8 + int.from_bytes(content[:8], "little")
    return {
        name: np.ndarray(about["shape"], _TYPES[about["dtype"]], content, start + about["data_offsets"][0])
        for name, about in json.loads(content[8:start]).items()
        if about.get("dtype") in _TYPES
    }
