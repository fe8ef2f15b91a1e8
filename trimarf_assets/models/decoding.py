"""Two ways to complete drafts with a transformers model. They give the same answers."""

from collections.abc import Iterator, Sequence
from typing import Any, Protocol

import torch
from torch.nn.utils.rnn import pad_sequence
from transformers import GenerationConfig, LogitsProcessorList

from trimarf_assets.models.kv_cache import BatchCache, Prefix, PrefixStore
from trimarf_assets.models.prompting import Prompt, Prompter, model_inputs
from trimarf_assets.models.sampling import Draft, draw
from trimarf_assets.models.vlm import Chat


class Decoder(Protocol):
    def complete(self, drafts: Sequence[Draft]) -> dict[Chat, int]:
        """Write the drafts to their ends. Returns the length of each chat's prompt in tokens."""
        ...

    def forget(self) -> None:
        """Free the memory that is only kept to save time."""
        ...


class SharingDecoder:
    """Reads each prompt once for all its samples, and only from where an earlier turn left off."""

    def __init__(self, model: Any, processor: Any, kept_bytes: int) -> None:
        self._model = model
        self._prompt = Prompter(model, processor)
        self._store = PrefixStore(kept_bytes)
        text = model.config.get_text_config()
        head_size = getattr(text, "head_dim", None) or text.hidden_size // text.num_attention_heads
        shape = (text.num_hidden_layers, 2, text.num_key_value_heads, 0, head_size)
        self._empty = torch.empty(shape, dtype=model.dtype, device=model.device)

    def forget(self) -> None:
        self._store.clear()

    def complete(self, drafts: Sequence[Draft]) -> dict[Chat, int]:
        prompts = {chat: self._prompt(chat) for chat in dict.fromkeys(draft.chat for draft in drafts)}
        read = self._read(prompts)
        live = list(drafts)
        cache = BatchCache([read[d.chat][0] for d in live], max(d.chat.max_tokens for d in live), self._empty)
        hidden = torch.stack([read[draft.chat][1] for draft in live])
        finished = []
        while True:
            draw(live, self._model.get_output_embeddings()(hidden))
            for row in reversed(range(len(live))):
                if live[row].done:
                    fed = live[row].tokens[:-1]
                    finished.append(read[live[row].chat][0].extended(fed, cache.new_states(row, len(fed))))
                    cache.drop(row)
                    live[row] = live[-1]
                    live.pop()
            if not live:
                break
            tokens = torch.tensor([draft.tokens[-1:] for draft in live], device=self._empty.device)
            positions = torch.stack([prompts[d.chat].positions[-1:] + len(d.tokens) for d in live])
            hidden = self._forward(self._model.get_input_embeddings()(tokens), positions, cache)[:, 0]
        self._store.add(finished)
        return {chat: len(prompt.tokens) for chat, prompt in prompts.items()}

    def _read(self, prompts: dict[Chat, Prompt]) -> dict[Chat, tuple[Prefix, torch.Tensor]]:
        """Each prompt's states, and the hidden vector that predicts its first token."""
        known = {chat: self._store.longest(p.images, p.tokens[:-1]) for chat, p in prompts.items()}
        unread = {chat: len(prompts[chat].tokens) - len(known[chat].tokens) for chat in prompts}
        read = {}
        for chats in _of_like_length(unread):
            cache = BatchCache([known[chat] for chat in chats], unread[chats[-1]], self._empty)
            # Padding goes on the right, where causal attention hides it from every real token.
            embeddings = pad_sequence([prompts[c].embeddings[-unread[c] :] for c in chats], batch_first=True)
            positions = pad_sequence([prompts[c].positions[-unread[c] :] for c in chats], batch_first=True)
            hidden = self._forward(embeddings, positions, cache)
            for row, chat in enumerate(chats):
                count = unread[chat]
                prefix = known[chat].extended(prompts[chat].tokens[-count:], cache.new_states(row, count))
                read[chat] = prefix, hidden[row, count - 1]
        return read

    def _forward(self, embeddings: torch.Tensor, positions: torch.Tensor, cache: BatchCache) -> torch.Tensor:
        return self._model.get_decoder()(
            inputs_embeds=embeddings,
            position_ids=positions if positions.ndim == 2 else positions.permute(2, 0, 1),
            attention_mask=cache.attention_mask(embeddings.shape[1]),
            cache=cache,
            use_cache=True,
        ).last_hidden_state


def _of_like_length(lengths: dict[Chat, int]) -> Iterator[list[Chat]]:
    """Groups, shortest first, within which little work is wasted on padding."""
    group: list[Chat] = []
    for chat in sorted(lengths, key=lengths.__getitem__):
        if group and lengths[chat] > 1.25 * lengths[group[0]] + 4:
            yield group
            group = []
        group.append(chat)
    yield group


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
