"""The stages that run models, alone in a process and with their models loaded."""

import gc
import io
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.bench import Bench, Figure, apart
from benchmarks.runs import finished
from trimarf_assets.engine.chunks import subjects, tabulate
from trimarf_assets.engine.lakes import STAGES, open_lake
from trimarf_assets.lake import query
from trimarf_assets.lake.store import among
from trimarf_assets.machine import own_process
from trimarf_assets.models.loading import Encoders, local_vlm
from trimarf_assets.models.vlm import Chat, Reply

MESH = ("renders", "point_clouds")
_AVX2 = {"ONEDNN_MAX_CPU_ISA": "AVX2", "ATEN_CPU_CAPABILITY": "avx2", "MKL_ENABLE_INSTRUCTIONS": "AVX2"}


class Stages(Encoders):
    """Runs a lake's first objects through the agents as one chunk, and notes what the VLM is asked."""

    def __init__(self, lake: Path, count: int) -> None:
        self.settings = open_lake(lake).settings()
        super().__init__(self.settings)
        self.names = [n for n, stage in STAGES.items() if not (stage.workers or stage.is_idle(self.settings))]
        db = query.connect(open_lake(lake))
        drawn = "objects SEMI JOIN renders USING (object_id) SEMI JOIN point_clouds USING (object_id)"
        objects = db.sql(f"FROM {drawn} ORDER BY object_id LIMIT {count}").pl()
        chosen = among("object_id", objects["object_id"].to_list())
        self._tables = {name: db.sql(f"FROM raw.{name} WHERE {chosen}").pl() for name in STAGES}
        self._tables["objects"], self.objects = objects, len(objects)
        self.local = local_vlm(self.settings.vlm, self.settings.adapter)
        self.vlm, self.captioner, self.objects_at_once = self, self, self.local.objects_at_once
        self.asked: list[tuple[Chat, Reply]] = []
        self._warm_up()

    def _warm_up(self) -> None:
        """What a process does once. Nothing of it is an object's, so no cache holds an answer."""
        from PIL import Image

        from trimarf_assets.agents import aggregation, annotation  # noqa: F401
        from trimarf_assets.models.int8 import Int8Linear

        Image.new("RGB", (64, 64)).save(blank := io.BytesIO(), "PNG")
        self.image_text.embed_images([blank.getvalue()])
        for encoder in (self.cloud, self.sentence):
            encoder.embed_texts(["nothing"])
        self.local.reply([Chat((blank.getvalue(),), ("What?",), 0, max_tokens=2)])
        for layer in gc.get_objects():  # A run's layers are packed within its first few objects.
            if type(layer) is Int8Linear:
                layer.pack()

    def reply(self, chats: Sequence[Chat]) -> list[Reply]:
        replies = self.local.reply(chats)
        self.asked += zip(chats, replies, strict=True)
        return replies

    def seconds(self, stage: str) -> float:
        """An object."""
        started = time.perf_counter()
        declared, ids = STAGES[stage], self._tables["objects"]["object_id"].to_list()
        objects = subjects(declared, self._tables, self.settings)
        self._tables[stage] = tabulate(declared, ids, declared.compute(objects, self))
        return (time.perf_counter() - started) / self.objects


def floor(bench: Bench) -> Iterator[Figure]:
    yield from apart(_against_floor, finished(bench), bench.sizes.models)


def _against_floor(lake: Path, count: int) -> list[Figure]:
    own_process()
    from benchmarks.floor import Floor

    least, totals = Floor(), [0.0, 0.0]
    figures = least.machine()
    with least.counting():
        models = Stages(lake, count)
        for stage in models.names:
            least.seconds.clear()
            own = models.seconds(stage), sum(least.seconds) / models.objects
            figures += [(f"{stage}, warm", own[0], "s an object"), (f"{stage}: floor", own[1], "s an object")]
            totals = [total + more for total, more in zip(totals, own, strict=True)]
    return [*figures, ("model stages / their floor", totals[0] / totals[1], "x")]


def avx2(bench: Bench) -> Iterator[Figure]:
    """With the libraries held to the instructions of an older processor, which has no bf16 and no VNNI."""
    lake = bench.prepared(bench.sizes.avx2, "default", *MESH)
    for name, int8 in (("int8", "1"), ("float32", "0")):
        yield (
            f"model stages with AVX2, {name}",
            apart(_total, lake, bench.sizes.avx2, TRIMARF_INT8=int8, **_AVX2),
            "s an object",
        )


def _total(lake: Path, count: int) -> float:
    own_process()
    models = Stages(lake, count)
    return sum(map(models.seconds, models.names))
