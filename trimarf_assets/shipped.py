"""The data folders: inside the package in a wheel, beside it in a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
_ROOT = _PACKAGE / "_shipped" if (_PACKAGE / "_shipped").is_dir() else _PACKAGE.parent

RESOURCES = _ROOT / "resources"
QUERIES = _ROOT / "sql"
SQL_MODELS = _ROOT / "dbt_like"


def prompt(name: str) -> str:
    return (RESOURCES / "prompts" / f"{name}.txt").read_text(encoding="utf-8").strip()
