"""The export formats: which files each consists of."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import yaml

from trimarf_assets.errors import TrimarfError
from trimarf_assets.export import writers
from trimarf_assets.export.destination import IsExport
from trimarf_assets.export.writers import Chunks
from trimarf_assets.settings import Settings
from trimarf_assets.shipped import RESOURCES
from trimarf_assets.text import as_markdown

SHARD_BYTES = 500 * 10**6
TAR_SAMPLES = 10_000
SUFFIXES = {".csv": "cap3d", ".parquet": "parquet", ".jsonl": "jsonl", ".tar": "webdataset"}


@dataclass(frozen=True)
class About:
    """What a folder's data set card states."""

    settings: Settings
    licenses: Sequence[tuple[str | None, int]]


@dataclass(frozen=True)
class Package:
    targets: dict[Path, IsExport | None]
    """As `destination.staged` takes them."""
    write: Callable[[Chunks, Path, About], None]
    """Given the rows, and where to write the main target."""


def format_of(out: Path) -> str:
    if out.suffix.lower() not in SUFFIXES:
        raise TrimarfError(f"Give --format, or a name that ends in one of: {', '.join(SUFFIXES)}.")
    return SUFFIXES[out.suffix.lower()]


def package(form: str, out: Path) -> Package:
    def one_file(is_export: IsExport, write: Callable[[Chunks, Path], None]) -> Package:
        return Package({out: is_export}, lambda chunks, path, about: write(chunks, path))

    match form:
        case "cap3d":
            return Package({_credits(out): writers.is_attribution, out: _is_cap3d}, _cap3d)
        case "parquet":
            return one_file(writers.is_parquet, writers.write_parquet)
        case "jsonl":
            return one_file(writers.is_jsonl, writers.write_jsonl)
        case "webdataset" if out.suffix.lower() == ".tar":
            return one_file(writers.is_tar, writers.write_tar)
        case "webdataset":
            return Package({out: None}, _webdataset)
        case "huggingface":
            return Package({out: None}, _huggingface)
    known = ", ".join(dict.fromkeys([*SUFFIXES.values(), "huggingface"]))
    raise TrimarfError(f"There is no format named {form}. Choose from: {known}.")


def _credits(cap3d: Path) -> Path:
    return cap3d.with_name(f"{cap3d.name.removesuffix('.csv')}.attribution.csv")


def _is_cap3d(path: Path) -> bool:
    return _credits(path).is_file() and writers.is_attribution(_credits(path))


def _cap3d(chunks: Chunks, path: Path, about: About) -> None:
    writers.write_cap3d(writers.attributed(chunks, _credits(path)), path)


def _webdataset(chunks: Chunks, folder: Path, about: About) -> None:
    chunks = _begin_folder(chunks, folder, about, "*.tar")
    for number, shard in enumerate(writers.split(chunks, SHARD_BYTES, TAR_SAMPLES)):
        writers.write_tar(shard, folder / f"shard-{number:06d}.tar")


def _huggingface(chunks: Chunks, folder: Path, about: About) -> None:
    chunks = _begin_folder(map(writers.with_pictures, chunks), folder, about, "data/train-*.parquet")
    (folder / "data").mkdir()
    for number, shard in enumerate(writers.split(chunks, SHARD_BYTES)):
        writers.write_parquet(shard, folder / "data" / f"train-{number:05d}.parquet")


def _begin_folder(chunks: Chunks, folder: Path, about: About, data_files: str) -> Chunks:
    """Writes the card. The rows that it returns write the attribution as they pass."""
    folder.mkdir()
    files = [{"split": "train", "path": data_files}]
    # The hub takes only a language's code, not its name.
    code = "en" if about.settings.is_english else about.settings.language.lower().partition("-")[0]
    head = {
        "language": [code] if len(code) <= 3 else [],
        "tags": ["3d"],
        "configs": [{"config_name": "default", "data_files": files}],
    }
    card = (RESOURCES / "templates" / "dataset_card.md").read_text(encoding="utf-8")
    text = card.format(
        head=yaml.safe_dump(head, sort_keys=False),
        captions=sum(objects for _, objects in about.licenses),
        model=as_markdown(_model_name(about.settings.vlm.model)),
        licenses="\n".join(f"| {as_markdown(name or 'Not stated')} | {n:,} |" for name, n in about.licenses),
    )
    (folder / "README.md").write_text(text, encoding="utf-8")
    return writers.attributed(chunks, folder / "attribution.csv")


def _model_name(model: str) -> str:
    """Without the folders above a local one."""
    return Path(model).name if Path(model).is_absolute() else model
