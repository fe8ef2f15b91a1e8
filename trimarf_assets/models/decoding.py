"""Two ways to complete drafts with a transformers model. They give the same answers."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import torch
from cachetools import LRUCache
from transformers import GenerationConfig, LogitsProcessorList

from trimarf_assets.models.kv_cache import TREE_ATTENTION, Forest, Node, Tree
from trimarf_assets.models.prompting import Prompt, Prompter, model_inputs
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


class SharingDecoder:
    """Reads a token once, however many samples, questions and turns it leads to."""

    def __init__(self, model: Any, processor: Any, sizes: Sizes) -> None:
        self._model, self._tokens_at_once = model, sizes.tokens
        model.get_decoder().set_attn_implementation(TREE_ATTENTION)
        self._prompter = Prompter(model, processor, sizes.pictures)
        self._kept: LRUCache[Hashable, Tree] = LRUCache(
            sizes.kept_bytes, getsizeof=lambda tree: min(tree.states.nbytes, sizes.kept_bytes)
        )
        text = model.config.get_text_config()
        head_size = getattr(text, "head_dim", None) or text.hidden_size // text.num_attention_heads
        shape = (text.num_hidden_layers, 2, 0, text.num_key_value_heads, head_size)
        self._bare = Tree(torch.empty(shape, dtype=model.dtype, device=model.device))
        self._group = text.num_attention_heads // text.num_key_value_heads

    def forget(self) -> None:
        self._kept.clear()

    def complete(self, drafts: Sequence[Draft]) -> dict[Chat, int]:
        chats = list(dict.fromkeys(draft.chat for draft in drafts))
        prompts = dict(zip(chats, self._prompter.all(chats), strict=True))
        trees, ends, inputs = self._plant(prompts)
        forest = Forest(list(trees.values()), self._group)
        tips = {draft: ends[draft.chat] for draft in drafts}
        while tips:
            hidden = self._read(forest, inputs)
            rows = {node: row for row, node in enumerate(dict.fromkeys(tips.values()))}
            logits = self._model.get_output_embeddings()(torch.stack([hidden[node] for node in rows]))
            tokens = draw(list(tips), logits[[rows[node] for node in tips.values()]])
            inputs = {}
            for draft, embedding in zip(list(tips), self._model.get_input_embeddings()(tokens), strict=True):
                if draft.done:
                    del tips[draft]
                    continue
                tips[draft] = trees[topic(draft.chat)].grow(tips[draft], draft.tokens[-1])
                inputs[tips[draft]] = embedding, prompts[draft.chat].positions[-1] + len(draft.tokens)
            for key in [key for key, tree in trees.items() if not tree.unread]:
                forest.remove(trees[key])
                self._kept[key] = trees.pop(key)
        return {chat: len(prompt.tokens) for chat, prompt in prompts.items()}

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
            outputs = self._model.get_decoder()(
                inputs_embeds=embeddings[None],
                position_ids=positions[None] if positions.ndim == 1 else positions.T[:, None],
                use_cache=False,
                reading=forest.reading(rows),
            )
            hidden.update(zip(nodes, outputs.last_hidden_state[0], strict=True))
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
