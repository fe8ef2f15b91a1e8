"""Times every stage and interface, and the peers, in one run: python -m benchmarks CORPUS

It takes about an hour on two cores, or half of that with `--brief`, and needs
the machine to itself. `docs/speed.md` has the method.
"""

import csv
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from benchmarks import endpoint, geometry, interfaces, llama_cpp, model_stages, plain_recipe, runs
from benchmarks.bench import BRIEF, QUICK, Bench, Figure, Sizes
from benchmarks.commands import machine

PARTS: dict[str, Callable[[Bench], Iterable[Figure]]] = {
    "cold": runs.from_cold,
    "default": runs.default,
    "plain": plain_recipe.plain,
    "cap3d": plain_recipe.cap3d,
    "floor": model_stages.floor,
    "endpoint": endpoint.endpoint,
    "partition": runs.partition,
    "idle": runs.idle,
    "paper": runs.paper,
    "llama": llama_cpp.against_llama,
    "interfaces": lambda bench: interfaces.measure(
        runs.finished(bench), bench.scratch, bench.sizes.large_lake
    ),
    "unreliable": endpoint.unreliable_endpoint,
    "geometry": geometry.plain_libraries,
    "blender": geometry.cycles,
    "avx2": model_stages.avx2,
}
BRIEF_PARTS = ("cold", "default", "plain", "cap3d", "floor", "endpoint", "partition")
RATIOS = (("plain recipe", "default"), ("Cap3D's recipe", "default"), ("plain recipe", "paper"))


def main(
    corpus: Path,
    part: Annotated[list[str] | None, typer.Option(help=f"Only these, of: {', '.join(PARTS)}.")] = None,
    quick: Annotated[bool, typer.Option(help="A few objects, to see that it works.")] = False,
    brief: Annotated[bool, typer.Option(help="The main figures alone.")] = False,
    earlier: Annotated[
        Path | None, typer.Option(help="The source tree of a release to compare with.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="A new folder for the lakes and figures.csv.")] = None,
    large_lake: Annotated[Path | None, typer.Option(help="One from benchmarks.generated_lake.")] = None,
    llama: Annotated[
        tuple[Path, Path, Path] | None,
        typer.Option(help="llama-server, and the default VLM's two GGUF files: the model, then mmproj."),
    ] = None,
) -> None:
    if unknown := set(part or ()) - PARTS.keys():
        raise typer.BadParameter(f"no such part: {', '.join(sorted(unknown))}")
    if out and out.exists():
        raise typer.BadParameter(f"{out} exists, and runs from cold need new lakes")
    with tempfile.TemporaryDirectory() as scratch:
        folder = (out or Path(scratch)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        sizes = QUICK if quick else BRIEF if brief else Sizes()
        sizes = replace(sizes, large_lake=large_lake or sizes.large_lake)
        bench = Bench(corpus.resolve(), folder, sizes, llama, earlier and earlier.resolve())
        print(machine(), flush=True)
        with (folder / "figures.csv").open("w", buffering=1, encoding="utf-8", newline="") as file:
            for name, value, unit in _figures(bench, part or (BRIEF_PARTS if brief else PARTS)):
                print(f"{name:<64}{value:>10.4g} {unit}", flush=True)
                csv.writer(file).writerow((name, value, unit))


def _figures(bench: Bench, parts: Iterable[str]) -> Iterator[Figure]:
    values, failed, started = {}, [], time.monotonic()
    for part in parts:
        print(f"-- {part}, {time.monotonic() - started:.0f} s in", file=sys.stderr, flush=True)
        try:
            for name, value, unit in PARTS[part](bench):
                values[name] = value
                yield name, value, unit
                for theirs, ours in RATIOS:
                    if name in (theirs, ours) and values.keys() >= {theirs, ours}:
                        yield f"{theirs} / {ours}", values[theirs] / values[ours], "x"
        except Exception:  # the other parts are still worth their time
            traceback.print_exc()
            failed.append(part)
    if failed:
        raise SystemExit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    typer.run(main)
