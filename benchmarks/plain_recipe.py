"""The baseline for speed: the paper's dialogue with one call of `generate` for each turn and sample."""

import time
from collections.abc import Sequence
from typing import Any

import torch
from transformers import AutoModelForImageTextToText, AutoProcessor

from trimarf_assets.models.device import placement
from trimarf_assets.models.prompting import open_image
from trimarf_assets.models.revisions import fetch
from trimarf_assets.settings.vlm import Vlm
from trimarf_assets.shipped import RESOURCES

SAMPLES, TEMPERATURE, MAX_TOKENS = 5, 0.7, 64
PROMPTS = ("paper_identify.txt", "paper_attributes.txt", "paper_combine.txt")


def seconds_per_view(images: Sequence[bytes], view_names: Sequence[str]) -> list[float]:
    """Wall time of each view's five dialogues, not counting loading. The paper has six views an object."""
    where, folder = placement(), fetch(Vlm())
    processor = AutoProcessor.from_pretrained(folder, do_image_splitting=False)
    model = AutoModelForImageTextToText.from_pretrained(folder, dtype=where.dtype).to(where.device)
    prompts = [(RESOURCES / "prompts" / name).read_text(encoding="utf-8").strip() for name in PROMPTS]
    torch.manual_seed(0)
    seconds = []
    for image, view in zip(images, view_names, strict=True):
        start = time.perf_counter()
        for _ in range(SAMPLES):
            _dialogue(model, processor, image, [prompt.format(view=view) for prompt in prompts])
        seconds.append(time.perf_counter() - start)
    return seconds


def _dialogue(model: Any, processor: Any, image: bytes, prompts: Sequence[str]) -> None:
    messages: list[dict[str, Any]] = []
    for prompt in prompts:
        picture = [] if messages else [{"type": "image"}]
        messages.append({"role": "user", "content": [*picture, {"type": "text", "text": prompt}]})
        text = processor.apply_chat_template(messages, add_generation_prompt=True)
        inputs = processor(text=text, images=[open_image(image)], return_tensors="pt")
        inputs = inputs.to(model.device, model.dtype)
        tokens = model.generate(**inputs, do_sample=True, temperature=TEMPERATURE, max_new_tokens=MAX_TOKENS)
        answer = processor.decode(tokens[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True)
        messages.append({"role": "assistant", "content": [{"type": "text", "text": answer.strip()}]})
