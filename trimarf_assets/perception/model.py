"""Uni3D-LLM's perception model: a frozen VLM with LoRA, that reads pictures, points and a question."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import peft
import safetensors.torch
import torch
from torch import nn
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoModelForImageTextToText, AutoProcessor

from trimarf_assets.digest import digest
from trimarf_assets.errors import TrimarfError
from trimarf_assets.lake.place import Place
from trimarf_assets.models.device import placement, quietly
from trimarf_assets.models.encoders import Points
from trimarf_assets.models.prompting import PLAIN_FAMILIES, Prompter
from trimarf_assets.models.uni3d import Uni3dNetwork
from trimarf_assets.models.vlm import Chat
from trimarf_assets.perception.reader import PointReader

REGION_NAMES = "ABCDEFGH"
_MARK = "\0"


@dataclass(frozen=True)
class Sight:
    """What the model is shown."""

    images: tuple[bytes, ...] = ()
    clouds: tuple[Points, ...] = ()
    is_scene: bool = False
    """The clouds are then its regions, each after its letter."""


@dataclass(frozen=True)
class Exchange:
    """A sight, and questions with their answers. Each pair sees the sight and no other pair."""

    sight: Sight
    pairs: Sequence[tuple[str, str]]


class PointVlm(nn.Module):
    def __init__(self, folder: Path, encoder: Uni3dNetwork, rank: int, features: Path | None = None) -> None:
        """`features` is a folder in which to keep what the frozen vision tower makes of each picture."""
        super().__init__()
        where = placement()
        self._processor = AutoProcessor.from_pretrained(folder, trust_remote_code=False)
        with quietly():
            vlm = AutoModelForImageTextToText.from_pretrained(
                folder, dtype=where.dtype, trust_remote_code=False
            )
        if vlm.config.model_type not in PLAIN_FAMILIES:
            raise TrimarfError(
                f"An adapter needs a VLM of these families: {', '.join(sorted(PLAIN_FAMILIES))}."
            )
        self.vlm = vlm.requires_grad_(False).to(where.device)
        # On rows this short the fused kernels are no quicker, and the CPU's is much slower backwards.
        vlm.set_attn_implementation({"text_config": "eager"})
        lora = peft.LoraConfig(r=rank, lora_alpha=rank, target_modules=["q_proj", "v_proj", "o_proj"])
        peft.inject_adapter_in_model(lora, vlm.get_decoder())
        for parameter in vlm.parameters():
            if parameter.requires_grad:
                parameter.data = parameter.data.float()  # bf16 would round small updates away
        table = vlm.get_input_embeddings().weight
        self.reader = PointReader(encoder, table.shape[1]).to(where.device)
        self.word_scale = table[::16].float().std().item()
        """The reader works at unit scale, and this brings its tokens to that of the words."""
        self._prompter, self._features = Prompter(vlm, self._processor), features
        stop = vlm.generation_config.eos_token_id
        self._stop_tokens = set(stop) if isinstance(stop, list) else {stop}
        self._after_question, self._before_answer, self._after_answer = _template(self._processor)
        self.eval()

    @classmethod
    def load(cls, folder: Path, weights: bytes, rank: int, features: Path | None = None) -> "PointVlm":
        tensors = safetensors.torch.load(weights)
        encoder = Uni3dNetwork.from_weights(tensors, prefix="reader.encoder.")
        model = cls(folder, encoder, rank, features)
        model.load_state_dict(tensors, strict=False)
        return model

    def adapter_state(self) -> dict[str, torch.Tensor]:
        """All but the frozen VLM."""
        return {k: v for k, v in self.state_dict().items() if k.startswith("reader.") or ".lora_" in k}

    def words(self, text: str) -> torch.Tensor:
        """(tokens, width)"""
        return self._embedded(self._tokens(text))

    def forward(self, exchanges: Sequence[Exchange]) -> tuple[torch.Tensor, torch.Tensor]:
        """For each pair of each exchange, its answer's log-probability and its number of tokens."""
        rows, positions, owners, targets = zip(*map(self._row, exchanges), strict=True)
        owner, target = (pad_sequence(list(each), True, -1) for each in (owners, targets))
        sees = (owner[:, None] == owner[:, :, None]) | (owner[:, None] == 0)
        embeddings = pad_sequence(list(rows), True)
        mask = torch.where(sees.tril(), 0, torch.finfo(embeddings.dtype).min).to(embeddings.dtype)
        hidden = self._decode(embeddings, pad_sequence(list(positions), True), attention_mask=mask[:, None])
        scored = target >= 0
        logits = self.vlm.get_output_embeddings()(hidden.last_hidden_state[scored]).float()
        each = -nn.functional.cross_entropy(logits, target[scored], reduction="none")
        firsts = (
            torch.tensor([0, *(len(exchange.pairs) for exchange in exchanges)]).cumsum(0).to(owner.device)
        )
        pair = (owner - 1 + firsts[:-1, None])[scored]
        return each.new_zeros(int(firsts[-1])).index_add(0, pair, each), pair.bincount()

    @torch.no_grad()
    def choose(self, sight: Sight, question: str, options: Sequence[str]) -> int:
        """The index of the likeliest answer."""
        return int(self([Exchange(sight, [(question, option) for option in options])])[0].argmax())

    @torch.no_grad()
    def answer(self, sight: Sight, question: str, max_tokens: int) -> str:
        embeddings, positions = self._shown(sight)
        tokens, said, cache = self._question(question), list[int](), None
        for _ in range(max_tokens):
            embeddings = torch.cat([embeddings, self._embedded(tokens)])
            positions = torch.cat([positions, _following(positions, len(tokens))])
            output = self._decode(
                embeddings[None], positions[None, -len(embeddings) :], cache=cache, use_cache=True
            )
            token = int(self.vlm.get_output_embeddings()(output.last_hidden_state[0, -1]).argmax())
            if token in self._stop_tokens:
                break
            said.append(token)
            embeddings, tokens, cache = embeddings[:0], [token], output.past_key_values
        return self._processor.tokenizer.decode(said, skip_special_tokens=True).strip()

    def _row(self, exchange: Exchange) -> tuple[torch.Tensor, ...]:
        """For each token: its embedding, position, pair (0 for the sight) and the answer token after it."""
        shown, positions = self._shown(exchange.sight)
        tokens, places, owners, targets = [], [positions], [0] * len(shown), [-1] * len(shown)
        for number, (question, answer) in enumerate(exchange.pairs, start=1):
            asked = self._question(question)
            said = self._tokens(self._before_answer + answer) + self._after_answer
            own = asked + said[:-1]
            tokens += own
            places.append(_following(positions, len(own)))
            owners += [number] * len(own)
            targets += [-1] * (len(asked) - 1) + said
        labels = (torch.tensor(each, device=shown.device) for each in (owners, targets))
        return torch.cat([shown, self._embedded(tokens)]), torch.cat(places), *labels

    def _shown(self, sight: Sight) -> tuple[torch.Tensor, torch.Tensor]:
        """The embeddings and positions of the prompt up to the question."""
        opening, positions = self._opening(sight.images)
        pieces = [opening]
        if sight.clouds:
            read = (self.reader(sight.clouds, sight.is_scene) * self.word_scale).to(opening.dtype)
            for index, tokens in enumerate(read):
                pieces += [tokens, self.words(f" {REGION_NAMES[index]}.\n")] if sight.is_scene else [tokens]
        shown = torch.cat(pieces)
        return shown, torch.cat([positions, _following(positions, len(shown) - len(opening))])

    @torch.no_grad()
    def _opening(self, images: tuple[bytes, ...]) -> tuple[torch.Tensor, torch.Tensor]:
        """The user's turn as far as its pictures, which the VLM puts between marks of its own."""
        kept = self._features and self._features / digest([image.hex() for image in images])
        if kept and kept.exists():
            stored = safetensors.torch.load_file(kept, str(self.vlm.device))
            return stored["embeddings"].to(self.vlm.dtype), stored["positions"]
        prompt, end = self._prompter(Chat(images, ("",), 0)), -len(self._after_question)
        made = {"embeddings": prompt.embeddings[:end], "positions": prompt.positions[:end].contiguous()}
        if kept:
            Place.at(kept).write(safetensors.torch.save(made))
        return made["embeddings"], made["positions"]

    def _decode(
        self, embeddings: torch.Tensor, positions: torch.Tensor, use_cache: bool = False, **options: Any
    ) -> Any:
        by_axis = positions.movedim(-1, 0) if positions.ndim == 3 else positions
        return self.vlm.get_decoder()(
            inputs_embeds=embeddings, position_ids=by_axis, use_cache=use_cache, **options
        )

    def _question(self, question: str) -> list[int]:
        return self._tokens(question) + self._after_question

    def _tokens(self, text: str) -> list[int]:
        """A caption or a question that spells a special token stays text."""
        return self._processor.tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True)

    def _embedded(self, tokens: list[int]) -> torch.Tensor:
        return self.vlm.get_input_embeddings()(torch.tensor(tokens, device=self.vlm.device))


def _following(positions: torch.Tensor, count: int) -> torch.Tensor:
    """The positions of the next tokens, on as many axes as those before."""
    steps = positions.max() + 1 + torch.arange(count, device=positions.device)
    return steps if positions.ndim == 1 else steps[:, None].expand(-1, positions.shape[1])


def _template(processor: Any) -> tuple[list[int], str, list[int]]:
    """What the chat template puts after a question, before an answer, and after an answer."""
    turns = [{"role": role, "content": [{"type": "text", "text": _MARK}]} for role in ("user", "assistant")]
    asked = processor.apply_chat_template(turns[:1], add_generation_prompt=True)
    before, after = processor.apply_chat_template(turns).removeprefix(asked).split(_MARK)
    encode = processor.tokenizer.encode
    return (
        encode(asked.split(_MARK)[1], add_special_tokens=False),
        before,
        encode(after.rstrip(), add_special_tokens=False),
    )
