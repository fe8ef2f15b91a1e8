"""Any local VLM that transformers loads: as a `Backbone` where its family allows, else by `generate`."""

from collections.abc import Sequence
from functools import partial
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
from trimarf_assets.models.cards import roomiest_card, spread
from trimarf_assets.models.cpu_kernels import tune
from trimarf_assets.models.decoding import Backbone, Shape
from trimarf_assets.models.device import Placement, quietly
from trimarf_assets.models.kv_cache import Reading, attend
from trimarf_assets.models.prompting import PLAIN_FAMILIES, Prompter, model_inputs
from trimarf_assets.models.sampling import Draft, draw
from trimarf_assets.models.vlm import Chat

_TREE_ATTENTION = "trimarf_tree"
_SHARING_FAMILIES = PLAIN_FAMILIES | {"qwen3_vl", "qwen3_vl_moe", "gemma3"}
_INTERNVL_DECODERS = {"qwen2", "qwen3", "qwen3_moe", "llama"}
"""InternVL comes with many. These have attention of the plain kind."""


class TransformersVlm:
    @quietly()
    def __init__(self, folder: Path, adapter: Path | None, where: Placement) -> None:
        self.processor = AutoProcessor.from_pretrained(folder, trust_remote_code=False)
        load = partial(
            AutoModelForImageTextToText.from_pretrained, folder, dtype=where.dtype, trust_remote_code=False
        )
        model = spread(load) if where.device.type == "cuda" else load().to(where.device)
        if adapter:
            merge(model, adapter)
        self.model, self.tokenizer, self._where = model, self.processor.tokenizer, where
        stop = model.generation_config.eos_token_id
        self.stop_tokens = set(stop) if isinstance(stop, list) else {stop}

    def backbone(self, pictures_at_once: int) -> Backbone | None:
        """None for a family that only `GeneratingDecoder` fits."""
        family, decoder = self.model.config.model_type, self.model.config.get_text_config().model_type
        if family not in _SHARING_FAMILIES and not (family == "internvl" and decoder in _INTERNVL_DECODERS):
            return None
        tune(self.model, self._where.int8)
        prompter = Prompter(self.model, self.processor, pictures_at_once)
        return (_Gemma if family == "gemma3" else _Backbone)(self.model, prompter)


class _Backbone:
    def __init__(self, model: Any, prompter: Prompter) -> None:
        self._decoder, self.prompter = model.get_decoder(), prompter
        self._decoder.set_attn_implementation(_TREE_ATTENTION)
        self.embed, self.logits = prompter.embed, model.get_output_embeddings()
        self._config = text = model.config.get_text_config()
        size = getattr(text, "head_dim", None) or text.hidden_size // text.num_attention_heads
        heads = text.num_attention_heads, text.num_key_value_heads
        self.shape = Shape(text.num_hidden_layers, *heads, size, model.dtype, roomiest_card(model))

    def read(self, embeddings: torch.Tensor, positions: torch.Tensor, reading: Reading) -> torch.Tensor:
        own, *additions = embeddings.split(self._config.hidden_size, 1)
        options: dict[str, Any] = {}
        if additions:  # those of text are zero
            everywhere = torch.ones((1, len(own)), dtype=torch.bool, device=own.device)
            options = {"visual_pos_masks": everywhere, "deepstack_visual_embeds": additions}
        by_axis = positions[None] if positions.ndim == 1 else positions.T[:, None]
        return self._decode(own, by_axis, reading=reading, **options)

    def _decode(self, embeddings: torch.Tensor, positions: torch.Tensor, **options: Any) -> torch.Tensor:
        output = self._decoder(
            inputs_embeds=embeddings[None], position_ids=positions, use_cache=False, **options
        )
        return output.last_hidden_state[0].to(self.shape.device)


class _Gemma(_Backbone):
    """A picture's tokens all see each other, and most layers look back only so far."""

    def read(self, embeddings: torch.Tensor, positions: torch.Tensor, reading: Reading) -> torch.Tensor:
        own, last_seen = positions.T
        ahead = (last_seen - own).to(self.shape.device)
        windowed = reading.within(self._config.sliding_window).looking_ahead(ahead)
        return self._decode(embeddings, own[None], reading=reading.looking_ahead(ahead), windowed=windowed)


def _attention(
    module: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: None,
    reading: Reading,
    scaling: float | None = None,
    windowed: Reading | None = None,
    sliding_window: int | None = None,
    **options: Any,
) -> tuple[torch.Tensor, None]:
    """Takes (1, heads, tokens, head size), and gives (1, tokens, heads, head size)."""
    card = query.device  # the keys and values of all layers lie on one, which may be another
    query, key, value = (each[0].transpose(0, 1).to(reading.room.device) for each in (query, key, value))
    seen = windowed if windowed and sliding_window else reading
    return attend(seen, module.layer_idx, query, key, value, scaling)[None].to(card), None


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
