"""The export formats: which files each consists of."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import yaml

from trimarf_assets.digest import digest
from trimarf_assets.errors import TrimarfError
from trimarf_assets.export import trellis, writers
from trimarf_assets.export.destination import IsExport
from trimarf_assets.export.writers import Chunks
from trimarf_assets.settings import Settings
from trimarf_assets.settings.method import file_digest
from trimarf_assets.shipped import RESOURCES
from trimarf_assets.text import as_markdown

SHARD_BYTES = 500 * 10**6
TAR_SAMPLES = 10_000
SUFFIXES = {".csv": "cap3d", ".parquet": "parquet", ".jsonl": "jsonl", ".tar": "webdataset"}


@dataclass(frozen=True)
class About:
    """What a folder's data set card states."""

    settings: Settings
    licenses: Mapping[str | None, int]
    splits: Mapping[str | None, int]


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
        case "trellis":
            return Package({out: None}, _trellis)
    known = ", ".join([*SUFFIXES.values(), "huggingface", "trellis", "xmp"])
    raise TrimarfError(f"There is no format named {form}. Choose from: {known}.")


def _credits(cap3d: Path) -> Path:
    return cap3d.with_name(f"{cap3d.name.removesuffix('.csv')}.attribution.csv")


def _is_cap3d(path: Path) -> bool:
    return _credits(path).is_file() and writers.is_attribution(_credits(path))


def _cap3d(chunks: Chunks, path: Path, about: About) -> None:
    writers.write_cap3d(writers.attributed(chunks, _credits(path)), path)


def _webdataset(chunks: Chunks, folder: Path, about: About) -> None:
    for number, shard in enumerate(writers.split(_begin_folder(chunks, folder), SHARD_BYTES, TAR_SAMPLES)):
        writers.write_tar(shard, folder / f"shard-{number:06d}.tar")
    _write_card(folder, about, {"train": "*.tar"})


def _huggingface(chunks: Chunks, folder: Path, about: About) -> None:
    """Each chunk is of one split, and they come in the order of `in_split_order`."""
    files = {name: f"data/{name}-*.parquet" for name in map(_split_name, in_split_order(about.splits))}
    chunks = _begin_folder(map(writers.with_pictures, chunks), folder)
    (folder / "data").mkdir()
    for name, own in groupby(chunks, lambda rows: _split_name(rows["split"][0].as_py())):
        for number, shard in enumerate(writers.split(own, SHARD_BYTES)):
            writers.write_parquet(shard, folder / "data" / f"{name}-{number:05d}.parquet")
    _write_card(folder, about, files)


def in_split_order(splits: Iterable[str | None]) -> list[str | None]:
    return sorted(splits, key=lambda split: (_split_name(split) != "train", _split_name(split)))


def _split_name(split: str | None) -> str:
    """`datasets` takes only word characters, and keeps `all` for itself."""
    return re.sub(r"\W+|(?<=^all)$", "_", split or "train")[:100]


def _trellis(chunks: Chunks, folder: Path, about: About) -> None:
    trellis.write(_begin_folder(chunks, folder), folder)
    _write_card(folder, about, {"train": "metadata.csv"})


def _begin_folder(chunks: Chunks, folder: Path) -> Chunks:
    """The rows that it returns write the attribution as they pass."""
    folder.mkdir()
    return writers.attributed(chunks, folder / "attribution.csv")


def _write_card(folder: Path, about: About, data_files: Mapping[str, str]) -> None:
    files = [{"split": split, "path": path} for split, path in data_files.items()]
    # `datasets` keys its cache by the folder's name and the card's `configs`, and never looks at the files.
    contents = digest(
        [file_digest(path) for glob in data_files.values() for path in sorted(folder.glob(glob))]
    )
    # The hub takes only a language's code, not its name.
    code = "en" if about.settings.is_english else about.settings.language.lower().partition("-")[0]
    head = {
        "language": [code] if len(code) <= 3 else [],
        "tags": ["3d"],
        "configs": [{"config_name": "default", "description": f"Export {contents}", "data_files": files}],
    }
    card = (RESOURCES / "templates" / "dataset_card.md").read_text(encoding="utf-8")
    text = card.format(
        head=yaml.safe_dump(head, sort_keys=False),
        captions=sum(about.licenses.values()),
        model=as_markdown(_model_name(about.settings.vlm.model)),
        licenses="\n".join(
            f"| {as_markdown(name or 'Not stated')} | {n:,} |" for name, n in about.licenses.items()
        ),
    )
    (folder / "README.md").write_text(text, encoding="utf-8")


def _model_name(model: str) -> str:
    """Without the folders above a local one."""
    return Path(model).name if Path(model).is_absolute() else model
