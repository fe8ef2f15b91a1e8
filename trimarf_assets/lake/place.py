"""A file or folder in a lake, on this machine or on S3."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from trimarf_assets.errors import TrimarfError

if TYPE_CHECKING:
    from pyarrow import fs

_S3 = "s3://"


@dataclass(frozen=True)
class Place:
    uri: str
    """An absolute path with forward slashes, or `s3://bucket/prefix`."""

    @staticmethod
    def at(location: str | Path) -> "Place":
        if bucket := re.fullmatch(r"s3:/+([\w.-]+(?:/.*?)?)/*", str(location), re.IGNORECASE):
            return Place(_S3 + bucket[1])
        if re.match(r"\w{2,}:/", str(location)):
            raise TrimarfError("A lake is a folder, or s3://bucket/prefix.")
        return Place(Path(location).expanduser().absolute().as_posix())

    @property
    def is_remote(self) -> bool:
        return self.uri.startswith(_S3)

    @property
    def bucket(self) -> str:
        return self._path.partition("/")[0]

    @property
    def name(self) -> str:
        return self.uri.rpartition("/")[2]

    @property
    def parent(self) -> "Place":
        return Place(self.uri.rpartition("/")[0])

    def __truediv__(self, name: str) -> "Place":
        return Place(f"{self.uri}/{name}")

    def delta_options(self) -> dict[str, str] | None:
        if not self.is_remote:
            return None
        from trimarf_assets.lake import s3

        return s3.delta_options(self.bucket)

    def names(self) -> list[str]:
        """Of what the folder holds. Empty if it is not there."""
        if not self.is_remote:  # with no pyarrow, which a query would otherwise load for this alone
            return sorted(os.listdir(self.uri)) if Path(self.uri).exists() else []  # noqa: PTH208
        from pyarrow import fs

        found = self._fs.get_file_info(fs.FileSelector(self._path, allow_not_found=True))
        return sorted(entry.base_name for entry in found)

    def is_folder(self) -> bool:
        return self._fs.get_file_info(self._path).type.name == "Directory"

    def read(self) -> bytes | None:
        try:
            if not self.is_remote:
                return Path(self.uri).read_bytes()
            with self._fs.open_input_stream(self._path, compression=None) as file:
                return file.read()
        except FileNotFoundError:
            return None

    def write(self, data: bytes) -> None:
        """Readers see all of it or none."""
        draft = self._path if self.is_remote else f"{self._path}.{os.urandom(16).hex()}"
        if not self.is_remote:
            self._fs.create_dir(self.parent.uri)
        with self._fs.open_output_stream(draft, compression=None) as file:
            file.write(data)
        if not self.is_remote:
            self._fs.move(draft, self._path)

    def delete(self) -> None:
        with suppress(FileNotFoundError):
            (self._fs.delete_dir if self.is_folder() else self._fs.delete_file)(self._path)

    @property
    def _path(self) -> str:
        return self.uri.removeprefix(_S3)

    @property
    def _fs(self) -> "fs.FileSystem":
        if not self.is_remote:
            from pyarrow import fs

            return fs.LocalFileSystem()
        from trimarf_assets.lake import s3  # boto3 is slow to import

        return s3.filesystem(self.bucket)
