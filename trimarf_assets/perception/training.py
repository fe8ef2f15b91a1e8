"""Trains the adapter: first the point reader alone, then with LoRA through the frozen VLM."""

import json
import math
import time
from collections.abc import Callable, Iterable
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import safetensors.torch
import torch
from accelerate import Accelerator

from trimarf_assets.errors import TrimarfError
from trimarf_assets.lake.perception_tables import ADAPTERS
from trimarf_assets.lake.place import Place
from trimarf_assets.lake.store import Lake
from trimarf_assets.models.device import placement
from trimarf_assets.models.revisions import fetch
from trimarf_assets.models.uni3d import Uni3dNetwork
from trimarf_assets.perception import adapters, lessons
from trimarf_assets.perception.data import Split
from trimarf_assets.perception.model import PointVlm
from trimarf_assets.perception.reader import new_encoder
from trimarf_assets.progress import Progress
from trimarf_assets.settings import Settings

CHECKPOINT_SECONDS = 60
_WARMUP_RATE = 1e-3
_PHASES = ("warmup_losses", "losses")


def train(lake: Lake, settings: Settings, adapter_id: str, progress: Progress) -> None:
    """Goes on from the checkpoint if there is one, and ends as an unbroken run would have."""
    versions = {name: lake.delta(name).version() for name in ADAPTERS.reads}
    data, vlm, wanted = Split(lake, "train"), adapters.base_vlm(settings), settings.perception.training
    torch.manual_seed(wanted.seed)
    if uni3d := settings.cloud_encoder.uni3d:
        encoder = Uni3dNetwork.from_checkpoint(fetch(uni3d) / uni3d.file).requires_grad_(False)
    else:
        encoder = new_encoder(len(next(iter(data.things.values())).embedding))
    model = PointVlm(fetch(vlm), encoder, wanted.rank, adapters.features(lake, vlm))
    run = _Run(model, adapters.checkpoint(lake, adapter_id), wanted.seed)

    def answers_loss(step: int, random: np.random.Generator) -> torch.Tensor:
        logprobs, tokens = model(lessons.exchanges(data, step, wanted.batch, random))
        # By answer, or a caption's many tokens would drown a colour's few.
        return -(logprobs / tokens).mean()

    encoder.train(uni3d is None)
    run.phase(
        "warmup_losses",
        model.reader.parameters(),
        _WARMUP_RATE,
        wanted.warmup_steps,
        lambda step, random: lessons.warmup_loss(model, data, random),
        lambda done: progress("warm-up", done, wanted.warmup_steps),
    )
    encoder.eval().requires_grad_(False)
    run.phase(
        "losses",
        model.parameters(),
        wanted.learning_rate,
        wanted.steps,
        answers_loss,
        lambda done: progress(ADAPTERS.name, done, wanted.steps),
    )

    kept = adapters.weights(lake, adapter_id)
    kept.write(safetensors.torch.save(model.adapter_state()))
    row = {
        "adapter_id": adapter_id,
        "vlm": vlm.model,
        "vlm_revision": vlm.revision,
        "data_versions": json.dumps(versions),
        "settings": wanted.model_dump_json(),
        "objects": len(data.things),
        "examples": len(data.rows),
        "seconds": run.seconds,
        "trained_at": datetime.now(UTC),
        **run.curves,
    }
    rows = pa.Table.from_pylist([row], ADAPTERS.schema)
    lake.overwrite(ADAPTERS, rows, f"adapter_id = '{adapter_id}'", lake.writable(ADAPTERS))
    for name in set(kept.parent.names()) - {kept.name}:
        (kept.parent / name).delete()


class _Run:
    """The steps and their checkpoint. A step's examples depend on the seed and its number alone."""

    def __init__(self, model: PointVlm, checkpoint: Place, seed: int) -> None:
        self._model, self._checkpoint, self._seed = model, checkpoint, seed
        self._accelerator = Accelerator(
            mixed_precision="bf16" if placement().dtype == torch.bfloat16 else "no"
        )
        stored = checkpoint.read()
        self._stored = safetensors.torch.load(stored) if stored else {}
        model.load_state_dict(self._stored, strict=False)
        self.curves = {name: self._stored[name].tolist() if stored else [] for name in _PHASES}
        self.seconds = self._stored["seconds"].item() if stored else 0.0

    def phase(
        self,
        name: str,
        parameters: Iterable[torch.nn.Parameter],
        rate: float,
        steps: int,
        loss_at: Callable[[int, np.random.Generator], torch.Tensor],
        report: Callable[[int], None],
    ) -> None:
        accelerator, curve = self._accelerator, self.curves[name]
        trained = [parameter for parameter in parameters if parameter.requires_grad]
        optimizer = accelerator.prepare(torch.optim.AdamW(trained, rate, fused=True))
        self._restore(name, optimizer)
        saved_at = time.monotonic()
        for step in range(len(curve), steps):
            report(step)
            started = time.monotonic()
            rise, fall = min(1, 20 * (step + 1) / steps), 0.55 + 0.45 * math.cos(math.pi * step / steps)
            optimizer.param_groups[0]["lr"] = rate * rise * fall
            with accelerator.autocast():
                loss = loss_at(step, np.random.default_rng([self._seed, _PHASES.index(name), step]))
            if not loss.isfinite():
                raise TrimarfError("The loss is no longer finite. Lower perception.training.learning_rate.")
            accelerator.backward(loss)
            accelerator.clip_grad_norm_(trained, 1.0)
            optimizer.step()
            optimizer.zero_grad()
            curve.append(loss.item())
            self.seconds += time.monotonic() - started
            if time.monotonic() - saved_at > CHECKPOINT_SECONDS or step + 1 == steps:
                self._save(name, optimizer)
                saved_at = time.monotonic()
        report(steps)

    def _save(self, phase: str, optimizer: torch.optim.Optimizer) -> None:
        moments = {
            f"{phase}/{index}/{key}": value
            for index, state in optimizer.state_dict()["state"].items()
            for key, value in state.items()
        }
        numbers = {
            name: torch.tensor(values) for name, values in (self.curves | {"seconds": self.seconds}).items()
        }
        self._checkpoint.write(safetensors.torch.save(self._model.adapter_state() | moments | numbers))

    def _restore(self, phase: str, optimizer: torch.optim.Optimizer) -> None:
        saved = optimizer.state_dict()
        for name, value in self._stored.items():
            if name.startswith(f"{phase}/"):
                _, index, key = name.split("/")
                saved["state"].setdefault(int(index), {})[key] = value
        optimizer.load_state_dict(saved)
