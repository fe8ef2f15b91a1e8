"""The sentence encoder that clusters descriptions: MiniLM, RoBERTa, or any model of their kind."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from transformers import AutoModel, AutoTokenizer

from trimarf_assets.models.device import placement, quietly
from trimarf_assets.models.embedding import embed
from trimarf_assets.models.encoders import CachingTextEncoder


class MeanPooledEncoder(CachingTextEncoder):
    @quietly()
    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._device = placement().device
        self._tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        # RoBERTa's descriptions lie within a hundredth of each other, which bf16 would blur.
        model = AutoModel.from_pretrained(folder, dtype=torch.float32, trust_remote_code=False)
        self.model = model.to(self._device)

    def _embed_new(self, texts: Sequence[str]) -> np.ndarray:
        return embed(texts, self._encode_texts)

    def _encode_texts(self, texts: Sequence[str]) -> torch.Tensor:
        inputs = self._tokenizer(
            list(texts), padding=True, truncation=True, max_length=256, return_tensors="pt"
        )
        inputs = inputs.to(self._device)
        return (self.model(**inputs).last_hidden_state * inputs["attention_mask"][..., None]).sum(1)
