import re

from typer.main import get_command

from tests.lakes import trimarf
from trimarf_assets.cli import app


def test_help_lists_every_command_once_under_its_job():
    _, _, jobs = trimarf("--help").succeeds().out.partition("Caption objects:")
    assert sorted(re.findall(r"^  (\w+)", jobs, re.MULTILINE)) == sorted(get_command(app).commands)
    assert jobs.index("  run") < jobs.index("Use the captions:") < jobs.index("  export")
