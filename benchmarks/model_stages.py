"""The stages that run models, alone in a process and with their models loaded."""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.bench import Bench, Figure, apart
from trimarf_assets.agents.aggregation import cluster
from trimarf_assets.engine.chunks import subjects, tabulate
from trimarf_assets.engine.lakes import ALL_STAGES, open_lake
from trimarf_assets.lake import query
from trimarf_assets.models.loading import Encoders, local_vlm
from trimarf_assets.models.vlm import Chat, Reply

MESH = ("renders", "point_clouds")
STAGES = (
    "view_embeddings",
    "candidate_captions",
    "caption_scores",
    "bandit_selections",
    "cloud_embeddings",
    "gated_captions",
)
_AVX2 = {"ONEDNN_MAX_CPU_ISA": "AVX2", "ATEN_CPU_CAPABILITY": "avx2", "MKL_ENABLE_INSTRUCTIONS": "AVX2"}


class Stages(Encoders):
    """Runs a lake's objects through the agents as one chunk, and notes what the VLM is asked."""

    def __init__(self, lake: Path) -> None:
        self.settings = open_lake(lake).settings()
        super().__init__(self.settings)
        db = query.connect(open_lake(lake))
        self._tables = {name: db.sql(f"FROM raw.{name}").pl() for name in MESH}
        self._tables["objects"] = db.sql("SELECT object_id, content_hash, hint FROM objects ORDER BY 1").pl()
        self.objects = len(self._tables["objects"])
        self.local = local_vlm(self.settings.vlm, self.settings.adapter)
        self.vlm, self.captioner, self.objects_at_once = self, self, self.local.objects_at_once
        self.asked: list[tuple[Chat, Reply]] = []
        self.encoders = self.image_text, self.sentence, self.cloud
        self._warm_up()

    def _warm_up(self) -> None:
        """What a process does once. Nothing of it is an object's, so no cache holds an answer."""
        from PIL import Image

        self.image_text.embed_pictures([Image.new("RGB", (64, 64))])
        self.image_text.embed_texts(["nothing"])
        cluster(self.sentence.embed_texts(["nothing", "no thing"]), 1)

    def reply(self, chats: Sequence[Chat]) -> list[Reply]:
        replies = self.local.reply(chats)
        self.asked += zip(chats, replies, strict=True)
        return replies

    def seconds(self, stage: str) -> float:
        """An object."""
        started = time.perf_counter()
        declared, ids = ALL_STAGES[stage], self._tables["objects"]["object_id"].to_list()
        objects = subjects(declared, self._tables, self.settings)
        self._tables[stage] = tabulate(declared, ids, declared.compute(objects, self))
        return (time.perf_counter() - started) / self.objects


def floor(bench: Bench) -> Iterator[Figure]:
    yield from apart(_against_floor, bench.prepared(bench.sizes.models, "default", *MESH))


def _against_floor(lake: Path) -> list[Figure]:
    from benchmarks.floor import Floor

    models, totals = Stages(lake), [0.0, 0.0]
    least = Floor(models.local.model, models.image_text.model, models.sentence.model)
    figures = least.machine()
    for stage in STAGES:
        least.seconds = 0
        own = models.seconds(stage), least.seconds / models.objects
        figures += [(f"{stage}, warm", own[0], "s an object"), (f"{stage}: floor", own[1], "s an object")]
        totals = [total + more for total, more in zip(totals, own, strict=True)]
    return [*figures, ("model stages / their floor", totals[0] / totals[1], "x")]


def avx2(bench: Bench) -> Iterator[Figure]:
    """With the libraries held to the instructions of an older processor, which has no bf16 and no VNNI."""
    lake = bench.prepared(bench.sizes.avx2, "default", *MESH)
    for name, int8 in (("int8", "1"), ("float32", "0")):
        yield (
            f"model stages with AVX2, {name}",
            apart(_total, lake, TRIMARF_INT8=int8, **_AVX2),
            "s an object",
        )


def _total(lake: Path) -> float:
    return sum(map(Stages(lake).seconds, STAGES))
