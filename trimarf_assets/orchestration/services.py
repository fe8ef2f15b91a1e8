"""A private Postgres and Redis on loopback, for running the Celery stack on one machine."""

import os
import secrets
import shlex
import shutil
import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import yaml

from trimarf_assets.digest import digest
from trimarf_assets.errors import TrimarfError
from trimarf_assets.lake.store import Lake
from trimarf_assets.machine import cache_folder
from trimarf_assets.shipped import RESOURCES


@contextmanager
def services(lake: Lake) -> Iterator[tuple[dict[str, str], Path]]:
    """The environment that reaches them, and a shell file that sets it. Their state is not in the lake."""
    if os.name != "posix":
        raise TrimarfError("`trimarf cluster up` runs on Linux and macOS.")
    redis = _program("redis-server", "redis-server")
    folder = cache_folder() / "clusters" / digest(str(lake))
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not (secret := folder / "password").exists():
        kept = _database_home(folder) / "password"  # root's database outlives a cache that was cleared
        secret.write_text(kept.read_text() if kept.exists() else secrets.token_hex(24))
    password, ports = secret.read_text(), (_free_port(), _free_port())
    environment = {
        "TRIMARF_LAKE": str(lake),
        "TRIMARF_POSTGRES": f"postgresql+psycopg2://trimarf:{password}@127.0.0.1:{ports[0]}/postgres",
        "TRIMARF_BROKER": f"redis://:{password}@127.0.0.1:{ports[1]}/0",
        "DAGSTER_HOME": str(folder),
    }
    with _postgres(folder, password, ports[0]):
        (folder / "dagster.yaml").write_text(yaml.safe_dump(_instance(lake)))
        (folder / "env").write_text("".join(f"export {k}={shlex.quote(v)}\n" for k, v in environment.items()))
        (folder / "redis.conf").write_text(
            f'bind 127.0.0.1\nport {ports[1]}\nrequirepass {password}\nsave ""\n'
        )
        with subprocess.Popen(
            [redis, folder / "redis.conf"], stdout=subprocess.DEVNULL, start_new_session=True
        ) as broker:
            try:
                yield environment, folder / "env"
            finally:
                broker.terminate()


@contextmanager
def _postgres(folder: Path, password: str, port: int) -> Iterator[None]:
    initdb = _program("initdb", "postgresql")
    user, home = "nobody" if os.geteuid() == 0 else None, _database_home(folder)

    def run(*command: str | Path) -> None:
        done = subprocess.run(
            command, capture_output=True, text=True, cwd=home, user=user, start_new_session=True
        )
        if done.returncode:
            raise TrimarfError(f"{Path(command[0]).name} failed: {done.stderr} Its log is {home / 'log'}.")

    if not (home / "data").exists():
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        (home / "password").write_text(password)
        for path in (home, home / "password") if user else ():
            shutil.chown(path, str(user))
        run(
            initdb, "-D", "data", "-U", "trimarf", "-E", "UTF8", "-A", "scram-sha-256", "--pwfile", "password"
        )
    control = (initdb.resolve().with_name("pg_ctl"), "-D", "data", "-l", "log")
    run(*control, "-o", f"-p {port} -h 127.0.0.1 -k ''", "start")
    try:
        yield
    finally:
        run(*control, "-m", "fast", "stop")


def _database_home(folder: Path) -> Path:
    """Postgres refuses to run as root, and no other user can enter root's home."""
    return Path("/var/lib/trimarf", digest(str(folder))) if os.geteuid() == 0 else folder / "postgres"


def _instance(lake: Lake) -> dict:
    config = yaml.safe_load((RESOURCES / "deployment" / "cluster.yaml").read_text(encoding="utf-8"))
    if lake.place.is_remote:
        bucket, _, prefix = (lake.place / "dagster").uri.removeprefix("s3://").partition("/")
        logs = {"module": "dagster_aws.s3.compute_log_manager", "class": "S3ComputeLogManager"}
        config["compute_logs"] = logs | {
            "config": {"bucket": bucket, "prefix": prefix, "skip_empty_files": True}
        }
    return config


def _program(name: str, package: str) -> Path:
    debian = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), reverse=True)  # not on its PATH
    if found := shutil.which(name) or next(iter(debian), None):
        return Path(found)
    raise TrimarfError(f"{name} is not installed. On Debian or Ubuntu: sudo apt-get install {package}")


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]
