"""The paper's recipe and Cap3D's, as one would write them from transformers' documentation.

Only their models' calls are timed: not loading them, and not drawing the views.
"""

import time
from collections.abc import Iterator, Sequence
from itertools import cycle, islice

from benchmarks.bench import Bench, Figure, apart, rows
from trimarf_assets.models.revisions import fetch
from trimarf_assets.settings import Settings
from trimarf_assets.settings.changes import change

PAPER_VIEWS = 6


def plain(bench: Bench) -> Iterator[Figure]:
    """Dialogues about the objects that `paper` captions, each seen from another side."""
    views = rows(
        bench.prepared(bench.sizes.paper, "paper", "renders"),
        "SELECT image, view FROM renders WHERE NOT blank "
        f"QUALIFY dense_rank() OVER (ORDER BY view) % {PAPER_VIEWS} "
        f"= dense_rank() OVER (ORDER BY object_id) % {PAPER_VIEWS}",
    )
    shown = list(islice(cycle(views), bench.sizes.plain))
    seconds, tokens = apart(_dialogues, shown)
    a_view = change(None, ["paper"]).dialogue.samples / len(shown)
    yield "plain recipe", PAPER_VIEWS * a_view * seconds, "s an object"
    yield "plain recipe: tokens written", a_view * tokens, "a view"


def cap3d(bench: Bench) -> Iterator[Figure]:
    lake = bench.prepared(bench.sizes.cap3d, "cap3d", "renders")
    objects = [
        row["images"] for row in rows(lake, "SELECT list(image) AS images FROM renders GROUP BY object_id")
    ]
    yield "Cap3D's recipe", apart(_caption_and_merge, objects) / len(objects), "s an object"


class _PlainVlm:
    def __init__(self, settings: Settings) -> None:
        import torch
        from transformers import AutoModelForImageTextToText, AutoProcessor

        from trimarf_assets.models.device import placement

        where, folder = placement(), fetch(settings.vlm)
        self._processor = AutoProcessor.from_pretrained(folder, do_image_splitting=False)
        self.model = AutoModelForImageTextToText.from_pretrained(folder, dtype=where.dtype).to(where.device)
        self.tokens_written = 0
        torch.manual_seed(0)
        self.model.generate(
            torch.ones((1, 4), dtype=torch.long, device=where.device), max_new_tokens=2
        )  # warms up

    def answers(self, images: Sequence[bytes], turns: Sequence[str], **options: object) -> list[str]:
        from trimarf_assets.models.prompting import chat_text, open_image
        from trimarf_assets.models.vlm import Chat

        text = chat_text(Chat(tuple(images), tuple(turns), seed=0), self._processor)
        inputs = self._processor(text=text, images=[*map(open_image, images)] or None, return_tensors="pt")
        tokens = self.model.generate(**inputs.to(self.model.device, self.model.dtype), **options)
        written = tokens[:, inputs["input_ids"].shape[1] :]
        self.tokens_written += written.numel()
        return [text.strip() for text in self._processor.batch_decode(written, skip_special_tokens=True)]


def _dialogues(views: Sequence[dict]) -> tuple[float, int]:
    """One call of `generate` for each turn of each dialogue. Returns the seconds and the tokens written."""
    settings = change(None, ["paper"])
    vlm, dialogue = _PlainVlm(settings), settings.dialogue
    sampling = {"do_sample": True, "temperature": dialogue.temperature}
    started = time.perf_counter()
    for view in views:
        turns = []
        for turn in dialogue.turns:
            turns.append(turn.prompt.strip().format(view=view["view"]))
            turns += vlm.answers([view["image"]], turns, max_new_tokens=turn.max_tokens, **sampling)
    return time.perf_counter() - started, vlm.tokens_written


def _caption_and_merge(objects: Sequence[Sequence[bytes]]) -> float:
    """Five captions of a view from one call, the encoder's pick of them, and one call to merge the picks."""
    import torch
    from transformers import AutoModel, AutoProcessor

    from trimarf_assets.models.prompting import open_image

    settings = change(None, ["cap3d"])
    vlm, dialogue, merge = _PlainVlm(settings), settings.dialogue, settings.fusion.merge
    folder, where = fetch(settings.image_text), (vlm.model.device, vlm.model.dtype)
    processor, encoder = AutoProcessor.from_pretrained(folder), AutoModel.from_pretrained(folder).to(*where)
    (turn,) = dialogue.turns
    sampling = {
        "do_sample": True,
        "temperature": dialogue.temperature,
        "num_return_sequences": dialogue.samples,
    }
    started = time.perf_counter()
    for images in objects:
        picks = []
        for image in images:
            captions = vlm.answers([image], [turn.prompt.strip()], max_new_tokens=turn.max_tokens, **sampling)
            inputs = processor(
                text=captions,
                images=open_image(image),
                padding="max_length",
                truncation=True,
                return_tensors="pt",
            )
            with torch.inference_mode():
                picks.append(captions[encoder(**inputs.to(*where)).logits_per_image.argmax()])
        vlm.answers([], [merge.prompt.format(captions="\n".join(picks))], max_new_tokens=merge.max_tokens)
    return time.perf_counter() - started
