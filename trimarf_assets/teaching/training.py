"""Trains the captioning adapter: LoRA on the VLM's linear layers."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from peft import LoraConfig, inject_adapter_in_model
from peft.helpers import disable_input_dtype_casting
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader
from transformers import AutoModelForImageTextToText, AutoProcessor, get_wsd_schedule

from trimarf_assets.models.device import placement
from trimarf_assets.models.prompting import chat_text, model_inputs
from trimarf_assets.models.vlm import Chat
from trimarf_assets.teaching.lessons import Course, Example, Exchange, Lesson, Lessons

_PICTURES, _PADDING = -1, -2
_SCALE = 2
"""LoRA's alpha over its rank."""


class Packed(NamedTuple):
    """Lessons, each as one row: its pictures once, then every exchange as a branch that sees only them."""

    pixels: torch.Tensor
    """(pictures, 3, height, width)"""
    tokens: torch.Tensor
    """(lessons, length), as are the next three."""
    positions: torch.Tensor
    branches: torch.Tensor
    """Which exchange a token belongs to, counted through all the lessons."""
    is_answer: torch.Tensor
    weights: torch.Tensor
    """(exchanges,)"""


class Packer:
    def __init__(self, processor: Any, model_type: str) -> None:
        self._processor, self._type = processor, model_type

    def __call__(self, lessons: Sequence[Lesson]) -> Packed:
        pixels, rows, weights = [], [], list[float]()
        for lesson in lessons:
            inputs = model_inputs(_chat(lesson, lesson.exchanges[0]), self._processor, self._type)
            pixels.append(inputs["pixel_values"][0])
            shared = inputs["input_ids"][0, : -len(self._asked(lesson, lesson.exchanges[0]))].tolist()
            row = [(token, place, _PICTURES, False) for place, token in enumerate(shared)]
            for exchange in lesson.exchanges:
                asked, answer = self._asked(lesson, exchange), self._encode(f" {exchange.answer}")
                own = [*asked, *answer, *[self._processor.tokenizer.eos_token_id] * exchange.ends]
                row += [
                    (token, len(shared) + i, len(weights), i >= len(asked)) for i, token in enumerate(own)
                ]
                weights.append(exchange.weight)
            rows.append(torch.tensor(row))
        tokens, positions, branches, is_answer = pad_sequence(rows, True, _PADDING).unbind(2)
        return Packed(
            torch.cat(pixels),
            tokens.clamp(min=0),
            positions.clamp(min=0),
            branches,
            is_answer == 1,
            torch.tensor(weights, dtype=torch.float32),
        )

    def _asked(self, lesson: Lesson, exchange: Exchange) -> list[int]:
        text = chat_text(_chat(lesson, exchange), self._processor)
        return self._encode(text.rpartition(self._processor.image_token)[2])

    def _encode(self, text: str) -> list[int]:
        return self._processor.tokenizer.encode(text, add_special_tokens=False)


def _chat(lesson: Lesson, exchange: Exchange) -> Chat:
    return Chat(lesson.images, (exchange.question,), seed=0, opening=exchange.opening)


class Student:
    """The VLM in `folder`, with an adapter that does nothing yet."""

    def __init__(self, folder: Path, course: Course) -> None:
        self._course, self._where = course, placement()
        torch.manual_seed(course.seed)
        model = AutoModelForImageTextToText.from_pretrained(
            folder, dtype=self._where.dtype, trust_remote_code=False
        )
        part = model.get_decoder().layers[-course.blocks :] if course.blocks else model.model
        chosen = {layer for layer in part.modules() if isinstance(layer, torch.nn.Linear)}
        layers = [name for name, layer in model.named_modules() if layer in chosen]
        lora = LoraConfig(r=course.rank, lora_alpha=_SCALE * course.rank, target_modules=layers)
        self.model = inject_adapter_in_model(lora, model).to(self._where.device).eval()
        self._trained = {name: own for name, own in model.named_parameters() if own.requires_grad}
        for parameter in self._trained.values():
            parameter.data = parameter.data.float()
        processor = AutoProcessor.from_pretrained(folder, trust_remote_code=False)
        self.pack = Packer(processor, model.config.model_type)

    def logprobs(self, packed: Packed) -> tuple[torch.Tensor, torch.Tensor]:
        """Each answer's log-probability, and its length in tokens."""
        model, where = self.model, self._where
        pixels, tokens, positions, branches, is_answer, weights = (own.to(where.device) for own in packed)
        sees = (branches[:, None] == branches[:, :, None]) | (branches[:, None] == _PICTURES)
        autocast = torch.autocast(where.device.type, where.dtype, enabled=where.dtype != torch.float32)
        # peft would copy each layer's input to float32, only for autocast to copy it back.
        with autocast, disable_input_dtype_casting(model):
            features = torch.cat([*model.get_image_features(pixels[None], return_dict=True).pooler_output])
            is_image = tokens[..., None] == model.config.image_token_id
            embeddings = model.get_input_embeddings()(tokens).masked_scatter(is_image, features)
            hidden = model.get_decoder()(
                inputs_embeds=embeddings,
                attention_mask=sees.tril()[:, None],
                position_ids=positions,
                use_cache=False,
            ).last_hidden_state
            logits = model.get_output_embeddings()(hidden[:, :-1][is_answer[:, 1:]])
        each = -torch.nn.functional.cross_entropy(logits.float(), tokens[is_answer], reduction="none")
        owners = branches[is_answer]
        return torch.zeros_like(weights).index_add(0, owners, each), owners.bincount(minlength=len(weights))

    def learn(self, examples: Sequence[Example], report: Callable[[int, int, float], None]) -> None:
        """`report` is told the steps done, their number, and the last one's loss."""
        course, is_cpu = self._course, self._where.device.type == "cpu"
        lessons: Any = Lessons(examples, course)
        batches = DataLoader(lessons, course.batch, collate_fn=self.pack, num_workers=0 if is_cpu else 4)
        optimizer = torch.optim.AdamW(self._trained.values(), course.learning_rate, (0.9, 0.98), fused=True)
        schedule = get_wsd_schedule(
            optimizer, len(batches) // 50, len(batches) // 6, len(batches), decay_type="linear"
        )
        # cuDNN's attention makes a plan for every new length, which takes longer than the step.
        torch.backends.cuda.enable_cudnn_sdp(False)
        self.model.train()
        for step, packed in enumerate(batches, start=1):
            sums, lengths = self.logprobs(packed)
            means, weights = sums / lengths, packed.weights.to(sums.device)
            # Unlikelihood (Welleck et al., 2019), which fades as the false clause becomes improbable.
            unsaid = torch.log1p(-means.exp().clamp(max=0.99))
            loss = -(weights.abs() * torch.where(weights > 0, means, unsaid)).sum() / course.batch
            loss.backward()
            torch.nn.utils.clip_grad_norm_(self._trained.values(), 1.0)
            optimizer.step()
            optimizer.zero_grad()
            schedule.step()
            report(step, len(batches), loss.item())
        self.model.eval()

    def adapter(self) -> dict[str, torch.Tensor]:
        """`LAYER.lora_A` and `LAYER.lora_B`, whose product B·A is added to that layer's weight."""
        return {
            name.removesuffix(".default.weight"): (own.detach() * (_SCALE if "lora_B" in name else 1))
            .half()
            .cpu()
            for name, own in self._trained.items()
        }
