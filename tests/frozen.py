"""Lakes that earlier releases wrote, each named after its release. They are never to be made again."""

import shutil
from pathlib import Path

CAPTIONS = "SELECT source_id, caption, status FROM captions ORDER BY 1"
FROZEN = [
    ("ball", "A green ball.", "accepted"),
    ("banana", "A yellow banana with a wide base.", "accepted"),
    ("boîte rouge", "A red barrel with a wide base.", "accepted"),
    ("can", "A blue vase with a wide base.", "filtered"),
]
"""What the lake of 0.2.0 holds."""


def thaw(release, folder):
    shutil.unpack_archive(Path(__file__).parent / "pipeline" / f"lake-{release}.zip", folder)
    return folder / "lake" if (folder / "lake").exists() else folder
