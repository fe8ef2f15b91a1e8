"""SmolVLM, the default VLM: a vision tower of SigLIP's kind before a Llama decoder."""

from collections.abc import Sequence
from pathlib import Path

import torch
from PIL import Image
from torch.nn import functional

from trimarf_assets.errors import TrimarfError
from trimarf_assets.models.adapter import PROBE, layers, probed_depth
from trimarf_assets.models.builtin import config_of, tokenizer_of
from trimarf_assets.models.builtin.layers import Layer, VisionTower, Weights, pixels_of
from trimarf_assets.models.cores import side_by_side
from trimarf_assets.models.decoding import Shape
from trimarf_assets.models.device import Placement
from trimarf_assets.models.kv_cache import Reading, attend
from trimarf_assets.models.prompting import CachingPrompter, Prompt, Shown, as_text, open_image
from trimarf_assets.models.vlm import Chat

_START, _END = "<|im_start|>User:", "<end_of_utterance>"
_BORDER, _WHOLE, _PATCH = "<fake_token_around_image>", "<global-img>", "<image>"


class SmolVlm(CachingPrompter):
    """A `Backbone`, and its own prompter."""

    def __init__(self, folder: Path, adapter: Path | None, where: Placement, pictures_at_once: int) -> None:
        super().__init__(None if where.device.type == "cpu" else pictures_at_once)
        config, weights = config_of(folder), Weights(folder, where, adapter)
        text, self._where = config["text_config"], where
        self.tokenizer = tokenizer_of(folder)
        self.stop_tokens = set(self.tokenizer.encode(_END, add_special_tokens=False).ids)
        self.prompter, self._image_token = self, config["image_token_id"]
        self._marks = [token.content for token in self.tokenizer.get_added_tokens_decoder().values()]
        heads = text["num_attention_heads"], text["num_key_value_heads"]
        self.shape = Shape(text["num_hidden_layers"], *heads, text["head_dim"], where.dtype, where.device)
        self._merged_side = config["scale_factor"]
        self.tower = VisionTower(weights, "model.vision_model")
        self._connector = weights.linear("model.connector.modality_projection.proj")
        self.embed, self._head = weights.table("model.text_model.embed_tokens"), weights.linear("lm_head")
        self._blocks = side_by_side(
            lambda number: _Block(weights, number, self.shape, text["rms_norm_eps"]), range(self.shape.layers)
        )
        self._norm = _rms_norm(weights, "model.text_model.norm", text["rms_norm_eps"])
        if strangers := layers(weights.unmerged):
            raise TrimarfError(f"The adapter {adapter} is for another model: this has no {strangers[0]}.")
        # Without a probe the model is in two minds about everything.
        self._probe = weights.unmerged.get(PROBE, torch.zeros(text["hidden_size"] + 1)).to(where.device)
        theta = text.get("rope_parameters", text)["rope_theta"]
        self._speeds = (theta ** -(torch.arange(0, self.shape.size, 2) / self.shape.size)).to(where.device)

    def read(self, embeddings: torch.Tensor, positions: torch.Tensor, reading: Reading) -> torch.Tensor:
        angles = positions[:, None, None] * self._speeds
        cos, sin = angles.cos().to(embeddings.dtype), angles.sin().to(embeddings.dtype)
        turn, hidden = (torch.cat([cos, cos], 2), torch.cat([-sin, sin], 2)), embeddings
        depth = probed_depth(len(self._blocks))
        for block in self._blocks[:depth]:
            hidden = block(hidden, turn, reading)
        beliefs = hidden.float() @ self._probe[:-1, None] + self._probe[-1]
        for block in self._blocks[depth:]:
            hidden = block(hidden, turn, reading)
        return torch.cat([self._norm(hidden), beliefs.to(hidden.dtype)], 1)

    def logits(self, outputs: torch.Tensor) -> torch.Tensor:
        return self._head(outputs[:, :-1].contiguous())

    def beliefs(self, outputs: torch.Tensor) -> torch.Tensor:
        return outputs[:, -1]

    def _show(self, images: Sequence[bytes]) -> list[Shown]:
        groups = [[image] for image in images] if self._where.device.type == "cpu" else [images]
        features = torch.cat(side_by_side(self._features, groups))
        picture = f"{_BORDER}{_WHOLE}{_PATCH * features.shape[1]}{_BORDER}"
        return [Shown(picture, own.clone()) for own in features]

    def _features(self, images: Sequence[bytes]) -> torch.Tensor:
        """(n, tokens, width). A token stands for a square of patches."""
        size, merged = (self.tower.side, self.tower.side), self._merged_side
        patches = self.tower(
            pixels_of([open_image(i).resize(size, Image.Resampling.LANCZOS) for i in images])
        )
        across = round(patches.shape[1] ** 0.5) // merged
        squares = patches.view(len(images), across, merged, across, -1).transpose(2, 3)
        return self._connector(squares.reshape(len(images), across**2, -1))

    def _prompt(self, chat: Chat, shown: Sequence[Shown]) -> Prompt:
        """As the model's chat template has it."""
        first, *later = (as_text(turn, self._marks) for turn in chat.turns)
        said = (f"{'User' if index % 2 else 'Assistant'}: {turn}" for index, turn in enumerate(later))
        answer = f"Assistant: {as_text(chat.opening, self._marks)}" if chat.opening else "Assistant:"
        pictures = "".join(each.text for each in shown) or " "
        text = f"{_END}\n".join([_START + pictures + first, *said, answer])
        listed = tuple(self.tokenizer.encode(text, add_special_tokens=False).ids)
        tokens = torch.tensor(listed, device=self._where.device)
        embeddings = self.embed(tokens)
        if shown:
            embeddings[tokens == self._image_token] = torch.cat([each.features for each in shown])
        return Prompt(listed, embeddings, torch.arange(len(tokens), device=tokens.device))


class _Block:
    def __init__(self, weights: Weights, number: int, shape: Shape, epsilon: float) -> None:
        name, self._number, self._shape = f"model.text_model.layers.{number}", number, shape
        self._first = _rms_norm(weights, f"{name}.input_layernorm", epsilon)
        self._second = _rms_norm(weights, f"{name}.post_attention_layernorm", epsilon)
        self._qkv = weights.linear(*(f"{name}.self_attn.{part}_proj" for part in "qkv"))
        self._out = weights.linear(f"{name}.self_attn.o_proj")
        self._up = weights.linear(f"{name}.mlp.gate_proj", f"{name}.mlp.up_proj")
        self._down = weights.linear(f"{name}.mlp.down_proj")

    def __call__(
        self, hidden: torch.Tensor, turn: tuple[torch.Tensor, torch.Tensor], reading: Reading
    ) -> torch.Tensor:
        """`turn` is the cosines and the signed sines of the rotary embedding."""
        shape, (cos, sin) = self._shape, turn
        heads = self._qkv(self._first(hidden)).view(len(hidden), -1, shape.size)
        placed, value = heads[:, : -shape.key_heads], heads[:, -shape.key_heads :]
        placed = (placed * cos).addcmul_(placed.roll(shape.size // 2, 2), sin)
        mixed = attend(reading, self._number, placed[:, : shape.heads], placed[:, shape.heads :], value)
        hidden = self._out(mixed.flatten(1)).add_(hidden)
        gate, up = self._up(self._second(hidden)).chunk(2, 1)
        return self._down(functional.silu(gate).mul_(up)).add_(hidden)


def _rms_norm(weights: Weights, name: str, epsilon: float) -> Layer:
    weight = weights.tensor(f"{name}.weight")
    return lambda inputs: functional.rms_norm(inputs, weight.shape, weight, epsilon)
