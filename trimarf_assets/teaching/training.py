"""Trains the captioning adapter: LoRA on the VLM's decoder, and a probe that reads its belief in a clause."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import torch
from peft import LoraConfig, inject_adapter_in_model
from peft.helpers import disable_input_dtype_casting
from torch.nn.functional import cross_entropy
from transformers import AutoModelForImageTextToText, AutoProcessor, get_wsd_schedule

from trimarf_assets.agents.clauses import split
from trimarf_assets.errors import TrimarfError
from trimarf_assets.models import adapter
from trimarf_assets.models.device import placement
from trimarf_assets.models.prompting import chat_text, model_inputs
from trimarf_assets.models.vlm import Chat
from trimarf_assets.teaching.fitting import fit_probe
from trimarf_assets.teaching.lessons import Answer, Course, Lesson

_SCALE = 2
"""LoRA's alpha over its rank."""
_PROBED_CLAUSES = 16_000
"""The probe is fitted to the last of them, which the model read much as it finally will."""
_STEERING = 0.08
"""The weight of one judged clause, against 1 for a true caption."""


class Read(NamedTuple):
    """What the model makes of an answer's tokens, its end included."""

    logprobs: torch.Tensor
    states: torch.Tensor
    """(tokens, width): what the probe reads after each but the end."""
    ends: list[int]
    """Where in the answer's text each of those ends."""


class Student:
    """The VLM in `folder`, with an adapter that does nothing yet, or with `course.start`."""

    def __init__(self, folder: Path, course: Course) -> None:
        self._course, self._where = course, placement()
        torch.manual_seed(course.seed)
        model = AutoModelForImageTextToText.from_pretrained(
            folder, dtype=self._where.dtype, trust_remote_code=False
        )
        chosen = {layer for layer in model.get_decoder().modules() if isinstance(layer, torch.nn.Linear)}
        layers = [name for name, layer in model.named_modules() if layer in chosen]
        lora = LoraConfig(r=course.rank, lora_alpha=_SCALE * course.rank, target_modules=layers)
        self.model = inject_adapter_in_model(lora, model).to(self._where.device).eval()
        self._trained = {
            name.removesuffix(".default.weight"): own
            for name, own in model.named_parameters()
            if own.requires_grad
        }
        for parameter in self._trained.values():
            parameter.data = parameter.data.float()
        start = adapter.read(course.start) if course.start else {}
        self._probe = start.pop(adapter.PROBE, None)
        for name, tensor in start.items():
            if name not in self._trained or tensor.shape != self._trained[name].shape:
                raise TrimarfError(f"{course.start} has other layers or another rank than this training.")
            self._trained[name].data.copy_(tensor / _scale(name))
        self._processor = AutoProcessor.from_pretrained(folder, trust_remote_code=False)
        # The vision tower does not learn, and would take a third of every epoch.
        self.features = cache(self._features)
        self._openings: dict[int, list[int]] = {}

    @torch.no_grad()
    def _features(self, picture: bytes) -> torch.Tensor:
        pixels = self._inputs((picture,))["pixel_values"].to(self._where.device, self._where.dtype)
        return torch.cat([*self.model.get_image_features(pixels, return_dict=True).pooler_output])

    def _inputs(self, images: tuple[bytes, ...]) -> Any:
        return model_inputs(Chat(images, ("?",), 0), self._processor, self.model.config.model_type)

    def _asked(self, images: tuple[bytes, ...], question: str) -> list[int]:
        """The prompt's tokens after the pictures."""
        text = chat_text(Chat(images, (question,), 0), self._processor)
        after = text.rpartition(self._processor.image_token)[2]
        return self._processor.tokenizer.encode(after, add_special_tokens=False)

    def _opening(self, images: tuple[bytes, ...]) -> list[int]:
        """The prompt's tokens up to there, which depend only on the number of pictures."""
        if len(images) not in self._openings:
            tokens = self._inputs(images)["input_ids"][0].tolist()
            self._openings[len(images)] = tokens[: -len(self._asked(images, "?"))]
        return self._openings[len(images)]

    def read(self, lesson: Lesson) -> list[tuple[Answer, Read]]:
        """One pass over a tree of tokens, in which answers share whatever they begin with."""
        model, device, tokenizer = self.model, self._where.device, self._processor.tokenizer
        tree, found = _Tree(), []
        for question, answers in lesson.answers.items():
            prompt = [*self._opening(lesson.images), *self._asked(lesson.images, question)]
            for answer in answers:
                own = tokenizer(f" {answer.text}", add_special_tokens=False, return_offsets_mapping=True)
                places = tree.add([*prompt, *own["input_ids"]])[len(prompt) - 1 :]
                targets = [*own["input_ids"], tokenizer.eos_token_id]
                found.append((answer, places, targets, [end - 1 for _, end in own["offset_mapping"]]))
        tokens, sees = torch.tensor(tree.tokens, device=device), tree.sight().to(device)
        dtype = self._where.dtype
        # peft would copy each layer's input to float32, only for autocast to copy it back.
        with (
            torch.autocast(device.type, dtype, enabled=dtype != torch.float32),
            disable_input_dtype_casting(model),
        ):
            embeddings = model.get_input_embeddings()(tokens)
            embeddings[tokens == model.config.image_token_id] = torch.cat(
                [*map(self.features, lesson.images)]
            )
            output = model.get_decoder()(
                inputs_embeds=embeddings[None],
                attention_mask=sees[None, None],
                position_ids=sees.sum(1)[None] - 1,
                use_cache=False,
                output_hidden_states=True,
            )
            read = [place for _, places, _, _ in found for place in places]
            logits = model.get_output_embeddings()(output.last_hidden_state[0, read])
        wanted = torch.tensor([token for _, _, targets, _ in found for token in targets], device=device)
        lengths = [len(places) for _, places, _, _ in found]
        logprobs = (-cross_entropy(logits.float(), wanted, reduction="none")).split(lengths)
        probed = output.hidden_states[adapter.probed_depth(len(model.get_decoder().layers))]
        states = probed[0, read].detach().float().cpu().split(lengths)
        return [
            (answer, Read(logprobs[index], states[index][1:], ends))
            for index, (answer, _, _, ends) in enumerate(found)
        ]

    def learn(self, lessons: Sequence[Lesson], report: Callable[[int, int, float], None]) -> None:
        """`report` is told the steps done, their number, and the last one's loss."""
        course = self._course
        starts = range(0, len(lessons), course.batch)
        optimizer = torch.optim.AdamW(self._trained.values(), course.learning_rate, (0.9, 0.98), fused=True)
        schedule = get_wsd_schedule(
            optimizer, len(starts) // 100, len(starts) // 2, len(starts), decay_type="linear"
        )
        # cuDNN's attention makes a plan for every new length, which takes longer than the step.
        torch.backends.cuda.enable_cudnn_sdp(False)
        judged: deque[tuple[torch.Tensor, bool]] = deque(maxlen=_PROBED_CLAUSES)
        for step, start in enumerate(starts, start=1):
            total = 0.0
            for number in range(start, min(start + course.batch, len(lessons))):
                answers = self.read(lessons[number])
                judged.extend(
                    (read.states[tokens.start : tokens.stop].mean(0), is_true)
                    for answer, read in answers
                    for tokens, is_true in _judged(answer, read)
                )
                loss = torch.stack([_loss(*own) for own in answers]).sum() / course.batch
                loss.backward()
                total += loss.item()
            torch.nn.utils.clip_grad_norm_(self._trained.values(), 1.0)
            optimizer.step()
            optimizer.zero_grad()
            schedule.step()
            report(step, len(starts), total)
        if (probe := fit_probe([(state.numpy(), is_true) for state, is_true in judged])) is not None:
            self._probe = torch.from_numpy(probe)

    def adapter(self) -> dict[str, torch.Tensor]:
        """As `models.adapter` reads it."""
        matrices = {name: (own.detach() * _scale(name)).half().cpu() for name, own in self._trained.items()}
        return matrices if self._probe is None else matrices | {adapter.PROBE: self._probe}


def _scale(name: str) -> float:
    """What a trained tensor is multiplied by in the adapter's file."""
    return _SCALE if name.endswith(adapter.UP) else 1


def _judged(answer: Answer, read: Read) -> Iterator[tuple[range, bool]]:
    """The tokens of each clause that has a verdict."""
    for clause, is_true in zip(split(answer.text), answer.verdicts, strict=False):
        if is_true is not None and (tokens := clause.tokens(read.ends)):
            yield tokens, is_true


def _loss(answer: Answer, read: Read) -> torch.Tensor:
    loss = -answer.weight * read.logprobs.mean()
    for tokens, is_true in _judged(answer, read):
        said = read.logprobs[tokens.start : tokens.stop].mean()
        # Unlikelihood (Welleck et al., 2019), which fades as a false clause becomes improbable.
        loss = loss - _STEERING * (said if is_true else torch.log1p(-said.exp().clamp(max=0.9)))
    return loss


class _Tree:
    """Sequences of tokens, laid in one row with each common beginning stored once."""

    def __init__(self) -> None:
        self.tokens: list[int] = []
        self._places: dict[tuple[int, int], int] = {}
        self._paths: list[list[int]] = []

    def add(self, tokens: Sequence[int]) -> list[int]:
        """The tokens' places in the row."""
        path: list[int] = []
        for token in tokens:
            path.append(self._places.setdefault((path[-1] if path else -1, token), len(self.tokens)))
            if path[-1] == len(self.tokens):
                self.tokens.append(token)
        self._paths.append(path)
        return path

    def sight(self) -> torch.Tensor:
        """(tokens, tokens) bool: each sees itself and those that lead to it."""
        sees = torch.zeros(len(self.tokens), len(self.tokens), dtype=torch.bool)
        for path in map(torch.tensor, self._paths):
            sees[path[:, None], path] = True
        return sees.tril()
