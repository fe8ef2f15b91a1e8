"""From a chat to what a local model's language decoder reads."""

import io
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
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

_FEATURE_BYTES = 32 * 2**20


def open_image(encoded: bytes) -> Image.Image:
    return Image.open(io.BytesIO(encoded)).convert("RGB")


def chat_text(chat: Chat, processor: Any) -> str:
    """The chat in the model's own template, ending where the answer goes on."""
    given = (*chat.turns, chat.opening) if chat.opening else chat.turns
    turns = [as_text(text, processor.tokenizer.get_added_vocab()) for text in given]
    messages: list[dict[str, Any]] = [
        {"role": "assistant" if index % 2 else "user", "content": [{"type": "text", "text": text}]}
        for index, text in enumerate(turns)
    ]
    messages[0]["content"][:0] = [{"type": "image"} for _ in chat.images]
    return processor.apply_chat_template(
        messages, add_generation_prompt=not chat.opening, continue_final_message=bool(chat.opening)
    )


def as_text(text: str, marks: Iterable[str]) -> str:
    """A question or a title that spells one of the model's marks, such as `<image>`, must not act as it."""
    for mark in marks if "<" in text else ():
        if mark.startswith("<"):
            text = text.replace(mark, f"< {mark[1:]}")
    return text


def model_inputs(chat: Chat, processor: Any, model_type: str) -> Any:
    """The processor's tensors for one chat."""
    images = [open_image(image) for image in chat.images]
    options = {}
    if model_type in _TILING:
        options = {"do_image_splitting": False, "size": processor.image_processor.max_image_size}
    return processor(
        text=[chat_text(chat, processor)],
        images=[images] if images else None,
        add_special_tokens=False,
        return_tensors="pt",
        **options,
    )


@dataclass(frozen=True)
class Prompt:
    tokens: tuple[int, ...]
    embeddings: torch.Tensor
    """(tokens, width)"""
    positions: torch.Tensor
    """(tokens,), or (tokens, 3) where positions have a time, a row and a column."""


@dataclass(frozen=True)
class Shown:
    """The start of every prompt that shows some pictures, up to where the template has the last."""

    tokens: list[int]
    features: torch.Tensor
    grid: torch.Tensor | None = None


class CachingPrompter(ABC):
    """Makes prompts. A picture is prepared and encoded once, however often it is asked about."""

    def __init__(self, pictures_at_once: int | None) -> None:
        """With None, `_show` is given all the new pictures."""
        self._at_once = pictures_at_once
        self._shown: LRUCache[tuple[bytes, ...], Shown] = LRUCache(
            _FEATURE_BYTES, getsizeof=lambda shown: min(shown.features.nbytes, _FEATURE_BYTES)
        )

    def __call__(self, chat: Chat) -> Prompt:
        return self.all([chat])[0]

    def all(self, chats: Sequence[Chat]) -> list[Prompt]:
        shown = {chat.images: self._shown[chat.images] for chat in chats if chat.images in self._shown}
        new = list({chat.images: chat for chat in chats if chat.images and chat.images not in shown}.values())
        at_once = self._at_once or max(len(new), 1)
        for start in range(0, len(new), at_once):
            shown |= self._show(new[start : start + at_once])
        self._shown.update(shown)
        return [self._prompt(chat, shown.get(chat.images)) for chat in chats]

    @abstractmethod
    def _show(self, chats: Sequence[Chat]) -> dict[tuple[bytes, ...], Shown]: ...

    @abstractmethod
    def _prompt(self, chat: Chat, shown: Shown | None) -> Prompt: ...


class Prompter(CachingPrompter):
    """For a transformers model and its processor."""

    def __init__(self, model: Any, processor: Any, pictures_at_once: int = 1) -> None:
        super().__init__(pictures_at_once)
        self._model, self._processor, self._type = model, processor, model.config.model_type

    def _after_pictures(self, chat: Chat) -> list[int]:
        tokens = self._processor.tokenizer.encode(chat_text(chat, self._processor), add_special_tokens=False)
        for _ in chat.images:
            tokens = tokens[tokens.index(self._model.config.image_token_id) + 1 :]
        return tokens

    def _show(self, chats: Sequence[Chat]) -> dict[tuple[bytes, ...], Shown]:
        inputs = [model_inputs(chat, self._processor, self._type).to(self._model.device) for chat in chats]
        # Several pictures of one chat lie along this axis, so other chats' pictures can join them.
        layout, axis = ("image_grid_thw", 0) if self._type in _GRID_POSITIONS else ("pixel_attention_mask", 1)
        pixels, layouts = (
            torch.cat([own[name] for own in inputs], axis) for name in ("pixel_values", layout)
        )
        output = self._model.get_image_features(pixels, layouts, return_dict=True).pooler_output
        counts = [int((own["input_ids"] == self._model.config.image_token_id).sum()) for own in inputs]
        shown = {}
        for chat, own, features in zip(chats, inputs, torch.cat([*output]).split(counts), strict=True):
            tokens = own["input_ids"][0, : -len(self._after_pictures(chat))].tolist()
            shown[chat.images] = Shown(tokens, features.clone(), own.get("image_grid_thw"))
        return shown

    def _prompt(self, chat: Chat, shown: Shown | None) -> Prompt:
        model = self._model
        listed = (*(shown.tokens if shown else ()), *self._after_pictures(chat))
        tokens = torch.tensor(listed, device=model.device)
        embeddings = model.get_input_embeddings()(tokens)
        is_image = tokens == model.config.image_token_id
        if shown:
            embeddings[is_image] = shown.features
        positions = torch.arange(len(tokens), device=model.device)
        if self._type in _GRID_POSITIONS:
            grid = shown.grid if shown else None
            positions = model.model.get_rope_index(tokens[None], is_image[None].int(), grid)[0][:, 0].T
        return Prompt(listed, embeddings, positions)
