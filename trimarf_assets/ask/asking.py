"""Answers questions about objects and scenes. Importing this does not import torch."""

import re
import threading
import uuid
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from trimarf_assets.agents.words import whole_sentences, with_article
from trimarf_assets.ask.evidence import Evidence, File, LakeObject, Topic
from trimarf_assets.engine.configure import Change
from trimarf_assets.engine.lakes import LAYOUT, open_lake
from trimarf_assets.engine.tools import Toolbox
from trimarf_assets.errors import BadObject, TrimarfError
from trimarf_assets.lake.replies import SUBJECT, Replies, open_replies
from trimarf_assets.lake.store import Lake
from trimarf_assets.models.vlm import Chat
from trimarf_assets.perception import adapters, locating, regions, scenes
from trimarf_assets.perception.clouds import box_of, part
from trimarf_assets.perception.instructions import named, told, where_is

if TYPE_CHECKING:
    from trimarf_assets.perception.model import PointVlm

LONGEST_QUESTION = 2000
"""Characters."""
_MAX_TOKENS = 96
_VIEWS = 2
_WHAT_IS_IT = re.compile(
    r"(?:what(?: is|['’]s)|name|identify) (?:the name of )?(?:it|this|that|the)"
    r"(?: 3d)?(?: object| model| thing)?(?: called)?\W*",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Answer:
    text: str
    used_points: bool = False
    """Whether the lake's adapter read the point cloud."""
    box: list[float] | None = None
    """For a thing that was found in a scene: its least x, y, z and its greatest, in the file's units."""
    picture: bytes | None = None
    """A PNG of that box."""


class Asker:
    """Keeps its models loaded, and answers one question at a time. Every fault is a `TrimarfError`.

    The profiles and `KEY=VALUE` pairs are laid over the lake's settings, and not saved. To ask about files,
    the lake need not exist.
    """

    def __init__(
        self, lake: Lake, profiles: Sequence[str] = (), pairs: Sequence[str] = (), use_adapter: bool = True
    ) -> None:
        self._lake, self._profiles, self._pairs, self._use_adapter = lake, profiles, pairs, use_adapter
        self._lock = threading.Lock()
        self._run_id = f"ask-{uuid.uuid4().hex}"
        self._loaded: dict[str, PointVlm] = {}

    def ask(self, object_id: str, question: str) -> Answer:
        """About an object of the lake, which its `source_id` may also name."""
        return self._ask(
            question, lambda tools, replies: LakeObject(self._lake, object_id, tools.settings, replies)
        )

    def ask_file(self, path: Path, question: str) -> Answer:
        return self._ask(question, lambda tools, replies: File(path, tools.settings, replies))

    def _ask(self, question: str, find: Callable[[Toolbox, Replies], Topic]) -> Answer:
        if not (question := question.strip()):
            raise TrimarfError("The question is empty.")
        if len(question) > LONGEST_QUESTION:
            raise TrimarfError(f"A question may have {LONGEST_QUESTION:,} characters at most.")
        with self._lock, ExitStack() as stack:
            change = Change(self._lake, self._profiles, self._pairs)
            # An endpoint's replies count against the lake's budget, where there is a lake.
            books = (
                self._lake
                if change.before
                else open_lake(stack.enter_context(TemporaryDirectory(ignore_cleanup_errors=True)))
            )
            replies = open_replies(books, self._run_id)
            tools = Toolbox(change.settings, replies)
            try:
                topic = find(tools, replies)
                SUBJECT.set(topic.object_id)
                if (thing := locating.sought(question)) and (scene := topic.as_scene()):
                    return self._locate(thing, scene, topic, tools)
                return self._answer(question, topic.as_object(), tools)
            except BadObject as fault:
                raise TrimarfError(fault.reason) from fault

    def _answer(self, question: str, evidence: Evidence, tools: Toolbox) -> Answer:
        # The name weighs the VLM's votes against an encoder's, and is right more often than either.
        asks_name = _WHAT_IS_IT.fullmatch(question)
        if asks_name and evidence.name and not evidence.is_name_sure:
            return Answer(f"It may be {with_article(evidence.name)}, but that name is in doubt.")
        if evidence.name and evidence.is_name_sure:  # a VLM takes what it is told for a fact
            question = told(named(evidence.name), question)
        images = tuple(render["image"] for render in evidence.renders)
        is_room = tools.settings.views.set == "scene"
        if not is_room and (model := self._adapter()):
            from trimarf_assets.perception.model import Sight

            return Answer(model.answer(Sight(images[:1], (evidence.points,)), question, _MAX_TOKENS), True)
        if asks_name and evidence.name:  # asked again, a small VLM takes it that something else is wanted
            return Answer(f"It is {with_article(evidence.name)}.")
        chat = Chat(images if is_room else images[:_VIEWS], (question,), seed=0, max_tokens=_MAX_TOKENS)
        [reply] = tools.vlm.reply([chat])
        if not reply.samples:
            raise TrimarfError(f"The VLM gave no answer ({reply.declined}).")
        text = reply.samples[0].text.strip()
        return Answer(whole_sentences(text, cut_off=True) if reply.samples[0].cut_off else text)

    def _locate(self, thing: str, scene: Evidence, topic: Topic, tools: Toolbox) -> Answer:
        def detect() -> dict[str, pl.DataFrame]:
            found = regions.propose(scene.points)
            looks = [
                locating.look_at(scene.points, part(scene.points, each), scene.renders, tools.image_text)
                for each in found
            ]
            return {"regions": pl.DataFrame({"points": found, "look": looks})}

        recipe = [
            regions.VERSION,
            LAYOUT.lineage(tools.settings, "point_clouds"),
            tools.settings.image_text.identity(),
        ]
        found = topic.kept(recipe, ("regions",), detect)["regions"]
        looks = np.array(found["look"].to_list())
        beliefs = locating.confidences(thing, looks, tools.image_text) if len(looks) else looks
        if not (best := locating.shortlist(beliefs)):
            return Answer(f"Nothing here looks like {with_article(thing)}.")
        candidates = tuple(part(scene.points, found["points"][index].to_numpy()) for index in best)
        choice, model = 0, self._adapter() if len(best) > 1 else None
        if model:
            from trimarf_assets.perception.model import REGION_NAMES, Sight

            top = scenes.encoded(locating.from_above(scene.points, *candidates))
            choice = model.choose(Sight((top,), candidates, True), where_is(thing), REGION_NAMES[: len(best)])
        region, belief = candidates[choice], beliefs[best[choice]]
        verb = "is" if belief > locating.CONFIDENT else "may be"
        return Answer(
            f"This {verb} the {thing} (confidence {belief:.2f}).",
            model is not None,
            locating.in_file(box_of(region.xyz), scene.renders[0]),
            locating.picture(scene.points, region, scene.renders),
        )

    def _adapter(self) -> "PointVlm | None":
        """Looked up for each question, since a training may have finished meanwhile."""
        row = adapters.latest(self._lake) if self._use_adapter else None
        if row is None or not adapters.has_extra():
            return None
        if row["adapter_id"] not in self._loaded:
            self._loaded.clear()
            self._loaded[row["adapter_id"]] = adapters.load(self._lake, row)
        return self._loaded[row["adapter_id"]]
