"""From a chat to what a local model's language decoder reads."""

import hashlib
import io
from dataclasses import dataclass
from typing import Any

import torch
from cachetools import LRUCache
from PIL import Image

from trimarf_assets.models.vlm import Chat

# Left alone, these cut a 512-pixel view into 17 upscaled tiles, and take 17 times as long over it.
_TILING = {"idefics3", "smolvlm"}
# Their image tokens are placed by row and column.
_GRID_POSITIONS = {"qwen2_vl", "qwen2_5_vl"}
SHARING_FAMILIES = _TILING | _GRID_POSITIONS
"""Model types whose images enter only as input embeddings of a causal decoder, so that `Prompter` fits."""

_FEATURE_BYTES = 128 * 2**20


def open_image(encoded: bytes) -> Image.Image:
    return Image.open(io.BytesIO(encoded)).convert("RGB")


def model_inputs(chat: Chat, processor: Any, model_type: str) -> Any:
    """The processor's tensors for one chat, ending where the answer goes on."""
    turns = (*chat.turns, chat.opening) if chat.opening else chat.turns
    messages: list[dict[str, Any]] = [
        {"role": "assistant" if index % 2 else "user", "content": [{"type": "text", "text": text}]}
        for index, text in enumerate(turns)
    ]
    messages[0]["content"][:0] = [{"type": "image"} for _ in chat.images]
    text = processor.apply_chat_template(
        messages, add_generation_prompt=not chat.opening, continue_final_message=bool(chat.opening)
    )
    images = [open_image(image) for image in chat.images]
    options = {}
    if model_type in _TILING:
        options = {"do_image_splitting": False, "size": processor.image_processor.max_image_size}
    return processor(
        text=[text],
        images=[images] if images else None,
        add_special_tokens=False,
        return_tensors="pt",
        **options,
    )


@dataclass(frozen=True)
class Prompt:
    images: tuple[bytes, ...]
    """Digests of the pictures."""
    tokens: tuple[int, ...]
    embeddings: torch.Tensor
    """(tokens, width)"""
    positions: torch.Tensor
    """(tokens,), or (tokens, 3) where positions have a time, a row and a column."""


class Prompter:
    """Makes prompts, and runs the vision tower once for a picture however often it is asked about."""

    def __init__(self, model: Any, processor: Any) -> None:
        self._model, self._processor = model, processor
        self._features: LRUCache[tuple[bytes, ...], torch.Tensor] = LRUCache(
            _FEATURE_BYTES, getsizeof=lambda features: min(features.nbytes, _FEATURE_BYTES)
        )

    def __call__(self, chat: Chat) -> Prompt:
        model, model_type = self._model, self._model.config.model_type
        inputs = model_inputs(chat, self._processor, model_type).to(model.device)
        tokens = inputs["input_ids"][0]
        embeddings = model.get_input_embeddings()(tokens)
        images = tuple(hashlib.sha256(image).digest() for image in chat.images)
        is_image = tokens == model.config.image_token_id
        if images:
            if images not in self._features:
                layout = inputs["image_grid_thw" if model_type in _GRID_POSITIONS else "pixel_attention_mask"]
                features = model.get_image_features(inputs["pixel_values"], layout, return_dict=True)
                self._features[images] = torch.cat([*features.pooler_output]).flatten(end_dim=-2)
            embeddings[is_image] = self._features[images]
        positions = torch.arange(len(tokens), device=model.device)
        if model_type in _GRID_POSITIONS:
            grid = inputs.get("image_grid_thw")
            positions = model.model.get_rope_index(tokens[None], is_image[None].int(), grid)[0][:, 0].T
        return Prompt(images, tuple(tokens.tolist()), embeddings, positions)
