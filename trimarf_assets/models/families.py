"""Any local VLM that transformers loads: as a `Backbone` where its family allows, else by `generate`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from transformers import (
    AttentionInterface,
    AutoModelForImageTextToText,
    AutoProcessor,
    GenerationConfig,
    LogitsProcessorList,
)

from trimarf_assets.models.adapter import merge
from trimarf_assets.models.cpu_kernels import tune
from trimarf_assets.models.decoding import Backbone, Shape
from trimarf_assets.models.device import Placement, quietly
from trimarf_assets.models.kv_cache import Reading, attend
from trimarf_assets.models.prompting import SHARING_FAMILIES, Prompter, model_inputs
from trimarf_assets.models.sampling import Draft, draw
from trimarf_assets.models.vlm import Chat

_TREE_ATTENTION = "trimarf_tree"


class TransformersVlm:
    @quietly()
    def __init__(self, folder: Path, adapter: Path | None, where: Placement) -> None:
        self.processor = AutoProcessor.from_pretrained(folder, trust_remote_code=False)
        model = AutoModelForImageTextToText.from_pretrained(
            folder, dtype=where.dtype, trust_remote_code=False
        )
        if adapter:
            merge(model, adapter)
        self.model, self.tokenizer, self._where = model.to(where.device), self.processor.tokenizer, where
        stop = model.generation_config.eos_token_id
        self.stop_tokens = set(stop) if isinstance(stop, list) else {stop}

    def backbone(self, pictures_at_once: int) -> Backbone | None:
        """None for a family that only `GeneratingDecoder` fits."""
        if self.model.config.model_type not in SHARING_FAMILIES:
            return None
        tune(self.model, self._where.int8)
        return _Backbone(self.model, Prompter(self.model, self.processor, pictures_at_once))


class _Backbone:
    def __init__(self, model: Any, prompter: Prompter) -> None:
        self._decoder, self.prompter = model.get_decoder(), prompter
        self._decoder.set_attn_implementation(_TREE_ATTENTION)
        self.embed, self.logits = model.get_input_embeddings(), model.get_output_embeddings()
        text = model.config.get_text_config()
        size = getattr(text, "head_dim", None) or text.hidden_size // text.num_attention_heads
        heads = text.num_attention_heads, text.num_key_value_heads
        self.shape = Shape(text.num_hidden_layers, *heads, size, model.dtype, model.device)

    def read(self, embeddings: torch.Tensor, positions: torch.Tensor, reading: Reading) -> torch.Tensor:
        return self._decoder(
            inputs_embeds=embeddings[None],
            position_ids=positions[None] if positions.ndim == 1 else positions.T[:, None],
            use_cache=False,
            reading=reading,
        ).last_hidden_state[0]


def _attention(
    module: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: None,
    reading: Reading,
    scaling: float | None = None,
    **options: Any,
) -> tuple[torch.Tensor, None]:
    """Takes (1, heads, tokens, head size), and gives (1, tokens, heads, head size)."""
    query, key, value = (each[0].transpose(0, 1) for each in (query, key, value))
    return attend(reading, module.layer_idx, query, key, value, scaling)[None], None


AttentionInterface.register(_TREE_ATTENTION, _attention)


class GeneratingDecoder:
    """Leaves everything but the choice of token to `generate`. Slower, but it fits any model family."""

    def __init__(self, model: Any, processor: Any) -> None:
        self._model, self._processor = model, processor
        # A checkpoint's own penalties and cut-offs would change the probabilities that we record.
        own = model.generation_config
        model.generation_config = GenerationConfig(
            eos_token_id=own.eos_token_id, pad_token_id=own.pad_token_id
        )

    def forget(self) -> None:
        """Nothing is kept."""

    def complete(self, drafts: Sequence[Draft]) -> dict[Chat, int]:
        chats = dict.fromkeys(draft.chat for draft in drafts)
        return {chat: self._generate(chat, [d for d in drafts if d.chat == chat]) for chat in chats}

    def _generate(self, chat: Chat, drafts: Sequence[Draft]) -> int:
        def choose(_: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
            rows = [row for row, draft in enumerate(drafts) if not draft.done]
            tokens = logits.argmax(-1)
            if rows:
                tokens[rows] = draw([drafts[row] for row in rows], logits[rows])
            return torch.full_like(logits, -torch.inf).scatter(1, tokens[:, None], 0)

        inputs = model_inputs(chat, self._processor, self._model.config.model_type)
        self._model.generate(
            **inputs.to(self._model.device, self._model.dtype),
            do_sample=True,
            num_return_sequences=len(drafts),
            max_new_tokens=chat.max_tokens,
            logits_processor=LogitsProcessorList([choose]),
        )
        return inputs["input_ids"].shape[1]
