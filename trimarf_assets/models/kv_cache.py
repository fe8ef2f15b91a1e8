"""Attention keys and values: kept between turns, and laid out for one batch.

Throughout, a sequence's *states* are a tensor of shape (layers, 2, heads, tokens, head size).
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from transformers import Cache, DynamicLayer


@dataclass(frozen=True, eq=False)
class Prefix:
    """Tokens that the model has read. The pieces join into their states, and are shared between prefixes."""

    images: Hashable
    """What the image tokens stand for."""
    tokens: tuple[int, ...] = ()
    pieces: tuple[torch.Tensor, ...] = ()

    def extended(self, tokens: Sequence[int], states: torch.Tensor) -> "Prefix":
        return Prefix(self.images, (*self.tokens, *tokens), (*self.pieces, states))

    def first(self, count: int) -> "Prefix":
        pieces, left = [], count
        for piece in self.pieces:
            if left > 0:
                pieces.append(piece[..., :left, :])
            left -= piece.shape[-2]
        return Prefix(self.images, self.tokens[:count], tuple(pieces))


def _shared(first: tuple[int, ...], second: tuple[int, ...]) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(first), len(second)))


class PrefixStore:
    """The most recent prefixes that fit in `max_bytes`."""

    def __init__(self, max_bytes: int) -> None:
        self.max_bytes = max_bytes
        self._prefixes: list[Prefix] = []

    def longest(self, images: Hashable, tokens: tuple[int, ...]) -> Prefix:
        """As much of `tokens` as has been read before."""
        shared = {p: _shared(p.tokens, tokens) for p in self._prefixes if p.images == images}
        if not shared:
            return Prefix(images)
        best = max(shared, key=shared.__getitem__)
        return best.first(shared[best])

    def add(self, prefixes: Sequence[Prefix]) -> None:
        kept, sizes = [], {}
        for prefix in reversed([*self._prefixes, *prefixes]):
            storages = [piece.untyped_storage() for piece in prefix.pieces]
            sizes.update({storage.data_ptr(): storage.nbytes() for storage in storages})
            if sum(sizes.values()) > self.max_bytes:
                break
            kept.append(prefix)
        self._prefixes = kept[::-1]

    def clear(self) -> None:
        self._prefixes = []


class _ReservedLayer(DynamicLayer):
    """Grows into room set aside for it. `DynamicLayer` itself copies all that it holds at every token."""

    def __init__(self, room: torch.Tensor, length: int) -> None:
        super().__init__()
        self.is_initialized, self.device = True, room.device
        self.use(room, length)

    def use(self, room: torch.Tensor, length: int) -> None:
        self.room = room
        self.keys, self.values = room[..., :length, :]

    def update(
        self, key_states: torch.Tensor, value_states: torch.Tensor, *args: Any, **kwargs: Any
    ) -> tuple[torch.Tensor, torch.Tensor]:
        start = self.get_seq_length()
        end = start + key_states.shape[-2]
        self.room[0, :, :, start:end], self.room[1, :, :, start:end] = key_states, value_states
        self.use(self.room, end)
        return self.room[0, :, :, :end], self.room[1, :, :, :end]


class BatchCache(Cache):
    """One row for each prefix, padded on the left, with room for `new_tokens` more."""

    def __init__(self, prefixes: Sequence[Prefix], new_tokens: int, empty: torch.Tensor) -> None:
        """`empty` is the states of no tokens: it gives the shape, type and device."""
        layers, _, heads, _, head_size = empty.shape
        self._start = max(len(prefix.tokens) for prefix in prefixes)
        length = self._start + new_tokens
        self._room = empty.new_zeros((layers, 2, len(prefixes), heads, length, head_size))
        self._mask = torch.ones((len(prefixes), length), dtype=torch.bool, device=empty.device)
        for row, prefix in enumerate(prefixes):
            at = self._start - len(prefix.tokens)
            self._mask[row, :at] = False
            for piece in prefix.pieces:
                self._room[:, :, row, :, at : at + piece.shape[-2]] = piece
                at += piece.shape[-2]
        self._reserved = [_ReservedLayer(room, self._start) for room in self._room]
        super().__init__(layers=[*self._reserved])

    def attention_mask(self, new_tokens: int) -> torch.Tensor:
        return self._mask[:, : self.get_seq_length() + new_tokens]

    def new_states(self, row: int, count: int) -> torch.Tensor:
        """A copy of the states of the first `count` tokens that were added to a row."""
        return self._room[:, :, row, :, self._start : self._start + count].clone()

    def drop(self, row: int) -> None:
        """Remove a row. The last one takes its place, so that only one is copied."""
        self._room[:, :, row], self._mask[row] = self._room[:, :, -1], self._mask[-1]
        self._room, self._mask = self._room[:, :, :-1], self._mask[:-1]
        length = self.get_seq_length()
        for layer, room in zip(self._reserved, self._room, strict=True):
            layer.use(room, length)
