"""A vision-language model on this machine."""

import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from trimarf_assets.errors import TrimarfError
from trimarf_assets.models.builtin.smolvlm import SmolVlm
from trimarf_assets.models.decoding import Backbone, Decoder, SharingDecoder, Sizes
from trimarf_assets.models.device import inference, is_out_of_memory, placement
from trimarf_assets.models.sampling import Draft
from trimarf_assets.models.vlm import Chat, Reply, Usage

# A CPU is fully used by one picture, and slowed by more than its cache holds.
SIZES = {
    "cpu": Sizes(objects=16, answers=160, pictures=1, tokens=384, kept_bytes=512 * 2**20),
    "mps": Sizes(objects=16, answers=160, pictures=4, tokens=2048, kept_bytes=512 * 2**20),
    "cuda": Sizes(objects=64, answers=640, pictures=16, tokens=8192, kept_bytes=2048 * 2**20),
}


class LocalVlm:
    """Threads that share it take turns."""

    def __init__(self, folder: Path, adapter: Path | None = None, is_smolvlm: bool = False) -> None:
        where, self._turn = placement(), threading.Lock()
        sizes = SIZES[where.device.type]
        self.objects_at_once = sizes.objects
        self.rows = sizes.answers
        """How many answers are written at once. It halves whenever memory runs out."""
        self.decoder: Decoder
        self.backbone: Backbone | None
        if is_smolvlm:
            self.backbone = own = SmolVlm(folder, adapter, where, sizes.pictures)
            self.tokenizer, self._stop_tokens = own.tokenizer, own.stop_tokens
            self.decoder = SharingDecoder(own, sizes, own.beliefs if adapter else None)
        else:
            from trimarf_assets.models.families import GeneratingDecoder, TransformersVlm

            loaded = TransformersVlm(folder, adapter, where)
            self.tokenizer, self._stop_tokens = loaded.tokenizer, loaded.stop_tokens
            self.backbone = loaded.backbone(sizes.pictures)
            if self.backbone is None:
                self.decoder = GeneratingDecoder(loaded.model, loaded.processor)
            else:
                self.decoder = SharingDecoder(self.backbone, sizes)

    def reply(self, chats: Sequence[Chat]) -> list[Reply]:
        with self._turn:
            drafts = {chat: self._drafts(chat) for chat in chats}
            prompt_lengths = self._complete([draft for own in drafts.values() for draft in own])
            return [self._reply(chat, drafts[chat], prompt_lengths[chat]) for chat in chats]

    def _drafts(self, chat: Chat) -> list[Draft]:
        spelt: list[Any] = [self.tokenizer.encode(f" {w}", add_special_tokens=False) for w in chat.unsaid]
        # transformers gives the tokens themselves, and the `tokenizers` library an object that holds them.
        barred = [tokens[0] for each in spelt if len(tokens := getattr(each, "ids", each)) == 1]
        return [Draft(chat, sample, self._stop_tokens, barred) for sample in range(chat.samples)]

    @inference()
    def states(self, chats: Sequence[Chat], count: int) -> np.ndarray:
        """(chats, count, width): the last hidden states at the last tokens of each prompt."""
        if not isinstance(self.decoder, SharingDecoder):
            raise TrimarfError("The hidden states of this family of VLMs can't be read.")
        with self._turn:
            return self.decoder.states(chats, count).float().cpu().numpy()

    @inference()
    def _complete(self, drafts: Sequence[Draft]) -> dict[Chat, int]:
        prompt_lengths: dict[Chat, int] = {}
        while group := drafts[: self.rows]:
            try:
                prompt_lengths |= self.decoder.complete(group)
                drafts = drafts[len(group) :]
            except RuntimeError as error:
                if not is_out_of_memory(error):
                    raise
                if len(group) == 1:
                    raise TrimarfError(
                        "The VLM ran out of memory on one answer: try a smaller one."
                    ) from error
                self.rows = len(group) // 2
                self.decoder.forget()
                for draft in group:
                    draft.restart()
        return prompt_lengths

    def _reply(self, chat: Chat, drafts: Sequence[Draft], prompt_length: int) -> Reply:
        samples = tuple(sample for draft in drafts if (sample := draft.sample(self.tokenizer)).logprobs)
        usage = Usage(len(chat.images), prompt_length, sum(len(draft.tokens) for draft in drafts))
        return Reply(samples, usage, None if samples else "empty")
