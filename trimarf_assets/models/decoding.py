"""Completing many drafts together, with what they have in common read once."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import torch
from cachetools import LRUCache

from trimarf_assets.models.kv_cache import Forest, Node, Reading, Tree
from trimarf_assets.models.prompting import CachingPrompter, Prompt
from trimarf_assets.models.sampling import Draft, draw
from trimarf_assets.models.vlm import Chat

Inputs = dict[Node, tuple[torch.Tensor, torch.Tensor]]
"""The embedding and the position of each unread token."""


@dataclass(frozen=True)
class Sizes:
    """How much a device takes at once."""

    objects: int
    answers: int
    pictures: int
    tokens: int
    """Of prompts, in one pass."""
    kept_bytes: int
    """Of attention states, for later turns."""


class Decoder(Protocol):
    def complete(self, drafts: Sequence[Draft]) -> dict[Chat, int]:
        """Write the drafts to their ends. Returns the length of each chat's prompt in tokens."""
        ...

    def forget(self) -> None:
        """Free the memory that is only kept to save time."""
        ...


class Shape(NamedTuple):
    """Of a language decoder's attention."""

    layers: int
    heads: int
    key_heads: int
    size: int
    dtype: torch.dtype
    device: torch.device


class Backbone(Protocol):
    """A VLM whose pictures enter only as input embeddings of a causal decoder."""

    @property
    def shape(self) -> Shape: ...
    @property
    def prompter(self) -> CachingPrompter: ...
    @property
    def embed(self) -> Callable[[torch.Tensor], torch.Tensor]:
        """From tokens to input embeddings."""
        ...

    @property
    def logits(self) -> Callable[[torch.Tensor], torch.Tensor]:
        """From what `read` gives."""
        ...

    def read(self, embeddings: torch.Tensor, positions: torch.Tensor, reading: Reading) -> torch.Tensor:
        """The decoder's (tokens, width) output. Its attention is `kv_cache.attend`."""
        ...


class SharingDecoder:
    """Reads a token once, however many samples, questions and turns it leads to."""

    def __init__(
        self, model: Backbone, sizes: Sizes, beliefs: Callable[[torch.Tensor], torch.Tensor] | None = None
    ) -> None:
        """`beliefs` takes a taught model's belief at each token from what its `read` gives."""
        self._model, self._tokens_at_once = model, sizes.tokens
        self._beliefs = beliefs
        self._kept: LRUCache[Hashable, Tree] = LRUCache(
            sizes.kept_bytes, getsizeof=lambda tree: min(tree.states.nbytes, sizes.kept_bytes)
        )
        layers, heads, key_heads, size, dtype, device = model.shape
        self._bare = Tree(torch.empty((layers, 2, 0, key_heads, size), dtype=dtype, device=device))
        self._group = heads // key_heads

    def forget(self) -> None:
        self._kept.clear()

    def complete(self, drafts: Sequence[Draft]) -> dict[Chat, int]:
        chats = list(dict.fromkeys(draft.chat for draft in drafts))
        prompts = dict(zip(chats, self._model.prompter.all(chats), strict=True))
        trees, ends, inputs = self._plant(prompts)
        forest = Forest(list(trees.values()), self._group)
        tips = {draft: ends[draft.chat] for draft in drafts}
        while tips:
            hidden = self._read(forest, inputs)
            rows = {node: row for row, node in enumerate(dict.fromkeys(tips.values()))}
            states, own = torch.stack([hidden[node] for node in rows]), [rows[n] for n in tips.values()]
            tokens = draw(list(tips), self._model.logits(states)[own])
            if self._beliefs:
                for draft, belief in zip(tips, self._beliefs(states)[own].tolist(), strict=True):
                    draft.beliefs.append(belief)
            inputs = {}
            for draft, embedding in zip(list(tips), self._model.embed(tokens), strict=True):
                if draft.done:
                    del tips[draft]
                    continue
                tips[draft] = trees[topic(draft.chat)].grow(tips[draft], draft.tokens[-1])
                inputs[tips[draft]] = embedding, prompts[draft.chat].positions[-1] + len(draft.tokens)
            for key in [key for key, tree in trees.items() if not tree.unread]:
                forest.remove(trees[key])
                self._kept[key] = trees.pop(key)
        return {chat: len(prompt.tokens) for chat, prompt in prompts.items()}

    def states(self, chats: Sequence[Chat], count: int) -> torch.Tensor:
        """(chats, count, width): the decoder's output at the last tokens of each prompt."""
        self.forget()
        prompts = dict(zip(chats, self._model.prompter.all(chats), strict=True))
        trees, ends, inputs = self._plant(prompts)
        nodes = {key: list(tree.unread) for key, tree in trees.items()}
        hidden = self._read(Forest(list(trees.values()), self._group), inputs)
        last = ([nodes[topic(chat)][place] for place in ends[chat].path[-count:]] for chat in chats)
        return torch.stack([torch.stack([hidden[node] for node in own]) for own in last])

    def _plant(self, prompts: dict[Chat, Prompt]) -> tuple[dict[Hashable, Tree], dict[Chat, Node], Inputs]:
        """A tree for each topic, each prompt's last token in it, and what is yet to be read."""
        trees, ends, inputs = {}, {}, {}
        for key in dict.fromkeys(map(topic, prompts)):
            own = {chat: prompt for chat, prompt in prompts.items() if topic(chat) == key}
            # A prompt's last token is always read, because its output predicts the answer's first.
            trees[key], known = self._kept.pop(key, self._bare).pruned([p.tokens[:-1] for p in own.values()])
            for (chat, prompt), node in zip(own.items(), known, strict=True):
                for place in range(len(node.path), len(prompt.tokens)):
                    node = trees[key].grow(node, prompt.tokens[place])
                    inputs[node] = prompt.embeddings[place], prompt.positions[place]
                ends[chat] = node
        return trees, ends, inputs

    def _read(self, forest: Forest, inputs: Inputs) -> dict[Node, torch.Tensor]:
        """The decoder's output at every unread token."""
        hidden: dict[Node, torch.Tensor] = {}
        for rows in _runs([len(tree.unread) for tree in forest.trees], self._tokens_at_once):
            nodes = [node for tree in forest.trees[rows] for node in tree.unread]
            embeddings, positions = map(torch.stack, zip(*(inputs[node] for node in nodes), strict=True))
            outputs = self._model.read(embeddings, positions, forest.reading(rows))
            hidden.update(zip(nodes, outputs, strict=True))
        for tree in forest.trees:
            tree.unread = []
        return hidden


def topic(chat: Chat) -> Hashable:
    """Chats on one topic start with the same tokens, and those tokens mean the same in each."""
    return chat.images or chat.turns[0]


def _runs(sizes: Sequence[int], enough: int) -> Iterator[slice]:
    """Consecutive runs, each ending as soon as its sizes add up to `enough`."""
    start = 0
    for end in range(1, len(sizes) + 1):
        if end == len(sizes) or sum(sizes[start:end]) >= enough:
            yield slice(start, end)
            start = end
