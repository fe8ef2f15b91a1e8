"""From a chat to what a local model's language decoder reads."""

import io
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from cachetools import LRUCache
from PIL import Image
from torch.nn import functional

from trimarf_assets.models.vlm import Chat

# Left alone, these cut a 512-pixel view into 17 upscaled tiles, and take 17 times as long over it.
_TILING = {"idefics3", "smolvlm"}
# Their image tokens are placed by row and column.
_GRID_POSITIONS = {"qwen2_vl", "qwen2_5_vl", "qwen3_vl", "qwen3_vl_moe"}
PLAIN_FAMILIES = _TILING | {"qwen2_vl", "qwen2_5_vl"}
"""Model types whose pictures enter only as input embeddings of a causal decoder."""

_KEPT_PICTURES = 384
"""Six views of each object in the largest batch. Counted, not weighed, so that a wide model keeps as many."""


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
    return _processed(chat_text(chat, processor), chat.images, processor, model_type)


def _processed(text: str, images: Sequence[bytes], processor: Any, model_type: str) -> Any:
    options = {}
    if model_type in _TILING:
        options = {"do_image_splitting": False, "size": processor.image_processor.max_image_size}
    return processor(
        text=[text],
        images=[[open_image(image) for image in images]] if images else None,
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
    """(tokens,), or (tokens, k). Each token of the answer adds one to every column."""


@dataclass(frozen=True)
class Shown:
    """One picture, as the decoder is given it."""

    text: str
    """What stands for it in a prompt: a mark for each row of `features`, and those around them."""
    features: torch.Tensor
    grid: torch.Tensor | None = None


class CachingPrompter(ABC):
    """Makes prompts. A picture is encoded once, however often and among whichever others it is shown."""

    def __init__(self, pictures_at_once: int | None) -> None:
        """With None, `_show` is given all the new pictures."""
        self._at_once = pictures_at_once
        self._shown: LRUCache[bytes, Shown] = LRUCache(_KEPT_PICTURES)

    def __call__(self, chat: Chat) -> Prompt:
        return self.all([chat])[0]

    def all(self, chats: Sequence[Chat]) -> list[Prompt]:
        images = dict.fromkeys(image for chat in chats for image in chat.images)
        shown = {image: self._shown[image] for image in images if image in self._shown}
        new = [image for image in images if image not in shown]
        at_once = self._at_once or max(len(new), 1)
        for group in (new[start : start + at_once] for start in range(0, len(new), at_once)):
            for image, each in zip(group, self._show(group), strict=True):
                shown[image] = self._shown[image] = each
        return [self._prompt(chat, [shown[image] for image in chat.images]) for chat in chats]

    @abstractmethod
    def _show(self, images: Sequence[bytes]) -> list[Shown]: ...

    @abstractmethod
    def _prompt(self, chat: Chat, shown: Sequence[Shown]) -> Prompt: ...


class Prompter(CachingPrompter):
    """For a transformers model and its processor.

    Qwen3-VL adds more of a picture's features after its first layers. They follow the embedding in its row.
    """

    def __init__(self, model: Any, processor: Any, pictures_at_once: int = 1) -> None:
        super().__init__(pictures_at_once)
        self._model, self._processor, self._type = model, processor, model.config.model_type
        self._additions = len(getattr(model.config.vision_config, "deepstack_visual_indexes", ()))

    def embed(self, tokens: torch.Tensor) -> torch.Tensor:
        table = self._model.get_input_embeddings()
        embeddings = table(tokens.to(table.weight.device))
        return functional.pad(embeddings, (0, self._additions * embeddings.shape[-1]))

    def _show(self, images: Sequence[bytes]) -> list[Shown]:
        mark = self._processor.image_token
        inputs = [_processed(mark, [image], self._processor, self._type) for image in images]
        given = {
            name: torch.cat([own[name] for own in inputs]).to(self._model.device)
            for name in ("pixel_values", "pixel_attention_mask", "image_grid_thw")
            if name in inputs[0]
        }
        given["pixel_values"] = given["pixel_values"].to(self._model.dtype)
        output = self._model.get_image_features(**given, return_dict=True)
        parts = (output.pooler_output, *output.get("deepstack_features", ()))
        features = torch.cat([torch.cat([*part]).cpu() for part in parts], 1)  # a card's memory is dearer
        tokens = [own["input_ids"][0] for own in inputs]
        counts = [int((each == self._model.config.image_token_id).sum()) for each in tokens]
        decode = partial(self._processor.tokenizer.decode, clean_up_tokenization_spaces=False)
        return [
            Shown(decode(marks), rows.clone(), own.get("image_grid_thw"))
            for marks, rows, own in zip(tokens, features.split(counts), inputs, strict=True)
        ]

    def _prompt(self, chat: Chat, shown: Sequence[Shown]) -> Prompt:
        first, *later = chat_text(chat, self._processor).split(self._processor.image_token)
        text = first + "".join(each.text + after for each, after in zip(shown, later, strict=True))
        listed = self._processor.tokenizer.encode(text, add_special_tokens=False)
        embeddings = self.embed(tokens := torch.tensor(listed))
        is_image = tokens == self._model.config.image_token_id
        if shown:
            embeddings[is_image] = torch.cat([each.features for each in shown]).to(embeddings)
        return Prompt(
            tuple(listed), embeddings, self._positions(tokens, is_image, shown).to(embeddings.device)
        )

    def _positions(
        self, tokens: torch.Tensor, is_image: torch.Tensor, shown: Sequence[Shown]
    ) -> torch.Tensor:
        """Qwen's have a time, a row and a column. Gemma's have the token's own, and the last that it sees."""
        positions = torch.arange(len(tokens))
        if self._type in _GRID_POSITIONS:
            grids = [each.grid for each in shown if each.grid is not None]
            grid = torch.cat(grids) if grids else None
            return self._model.model.get_rope_index(tokens[None], is_image[None].int(), grid)[0][:, 0].T
        if self._type == "gemma3":
            next_text = positions.masked_fill(is_image, len(tokens)).flip(0).cummin(0).values.flip(0)
            return torch.stack([positions, next_text - is_image.int()], 1)
        return positions
