"""Drawing answers token by token, each from its own seed."""

import random
from collections.abc import Collection, Sequence
from typing import Any

import torch

from trimarf_assets.models.vlm import Chat, Sample


class Draft:
    """One answer while it is being written."""

    def __init__(self, chat: Chat, sample: int, stop_tokens: Collection[int], barred: Sequence[int]) -> None:
        self.chat, self.barred = chat, list(barred)
        self._seed = chat.seed + sample
        self._stop_tokens = stop_tokens
        self.restart()

    def restart(self) -> None:
        self.tokens: list[int] = []
        self.logprobs: list[float] = []
        self.beliefs: list[float] = []
        """Before each token."""
        self.dice = random.Random(self._seed)

    @property
    def stopped(self) -> bool:
        return bool(self.tokens) and self.tokens[-1] in self._stop_tokens

    @property
    def done(self) -> bool:
        return self.stopped or len(self.tokens) >= self.chat.max_tokens

    def sample(self, tokenizer: Any) -> Sample:
        words = len(self.tokens) - self.stopped
        text = self.chat.opening + tokenizer.decode(self.tokens[:words], skip_special_tokens=True)
        pieces = tuple(tokenizer.decode([token]) for token in self.tokens[:words])
        logprobs, beliefs = tuple(self.logprobs[:words]), tuple(self.beliefs[1:])
        return Sample(text.strip(), logprobs, not self.stopped, pieces, beliefs)


def draw(drafts: Sequence[Draft], logits: torch.Tensor) -> torch.Tensor:
    """Add a token to each draft from its row of `logits`, and return the tokens.

    Inverting the distribution at a number from the draft's own dice makes an answer independent of its
    batch mates and of the device, which `torch.multinomial` is not.
    """
    logprobs = logits.float().log_softmax(-1)
    temperatures = logprobs.new_tensor([[draft.chat.temperature] for draft in drafts])
    scores = logprobs / temperatures.clamp(min=1e-3)
    for row, draft in zip(scores, drafts, strict=True):
        if draft.barred:
            row[draft.barred] = -torch.inf
    cumulative = scores.softmax(-1).cumsum(-1)
    rolls = logprobs.new_tensor([[1 - draft.dice.random()] for draft in drafts]) * cumulative[:, -1:]
    sampled = torch.searchsorted(cumulative, rolls)
    tokens = torch.where(temperatures > 0, sampled, scores.argmax(-1, keepdim=True))
    chosen = zip(drafts, tokens[:, 0].tolist(), logprobs.gather(-1, tokens)[:, 0].tolist(), strict=True)
    for draft, token, logprob in chosen:
        draft.tokens.append(token)
        draft.logprobs.append(logprob)
    return tokens[:, 0]
