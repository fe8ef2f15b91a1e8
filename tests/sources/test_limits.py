"""Hosts that limit downloads, and the tokens that raise their limits."""

import base64
import subprocess
import threading
import time

import pytest

from tests.lakes import SMALL, catalog, files_of, model_bytes, sql, trimarf
from tests.mirror import OBJ, download
from trimarf_assets.engine.lakes import open_lake
from trimarf_assets.errors import Postponed, TrimarfError
from trimarf_assets.lake import query
from trimarf_assets.retry_after import retry_after
from trimarf_assets.settings import Downloads
from trimarf_assets.sources import tokens
from trimarf_assets.sources.fetching import Fetcher
from trimarf_assets.sources.web import Unreachable, Web

HUB, GITHUB = "hf_0123456789abcdef", "ghp_0123456789abcdef"
BASIC = base64.b64encode(f"x-access-token:{GITHUB}".encode()).decode()
FILE = "https://huggingface.co/file"


@pytest.fixture
def logged_in(monkeypatch):
    monkeypatch.setenv("HF_TOKEN", HUB)
    monkeypatch.setenv("GITHUB_TOKEN", GITHUB)
    for name in ("GH_TOKEN", "HF_ENDPOINT"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def hosts(mirror, logged_in, monkeypatch):
    """The mirror, with its folders taken for the hosts themselves."""
    monkeypatch.setenv("HF_ENDPOINT", f"{mirror.url}/huggingface.co")
    monkeypatch.setattr(tokens, "GITHUB_GIT", f"{mirror.url}/github.com/")
    files = tuple(url.replace("https:/", mirror.url) for url in tokens.GITHUB_FILES)
    monkeypatch.setattr(tokens, "GITHUB_FILES", files)
    return mirror


def in_windows(requests, seconds=1):
    """As the hub limits: so many requests in each fixed window, with what is left on every response."""
    counts, start, counting = {}, time.monotonic(), threading.Lock()

    def limit(path, authorization):
        if not path.startswith("/huggingface.co/"):
            return None, {}
        with counting:
            window = (time.monotonic() - start) // seconds
            used = counts[window] = counts.get(window, 0) + 1
        left = {"RateLimit": f'"resolvers";r={max(0, requests - used)};t={seconds}'}
        return 429 if used > requests else None, left

    return limit


def publish_on_github(mirror):
    files = {"chair.obj": OBJ, "chair.mtl": b"newmtl a\nmap_Kd wood.png\n", "wood.png": b"picture"}
    mirror.row(f"{mirror.github('org/repo', files, lfs=['wood.png'])}/chair.obj", "github", "obj", OBJ)
    mirror.publish()


def test_a_run_outlasts_the_limits_and_each_token_reaches_only_its_own_hosts(
    hosts, tmp_path, models, monkeypatch
):
    for color in ("red", "green", "blue"):
        hosts.sketchfab(color, model_bytes(color))
    hosts.put("https://cas-bridge.xethub.hf.co/signed", model_bytes("red"))
    hosts.faults = {"red.glb": (302, {"Location": f"{hosts.url}/cas-bridge.xethub.hf.co/signed"})}
    publish_on_github(hosts)
    hub, refusals, commands, run = in_windows(3), {"git-upload-pack", "wood.png"}, [], subprocess.run

    def limit(path, authorization):
        if (name := path.rpartition("/")[2]) in refusals:
            refusals.remove(name)
            return 429, {}
        return hub(path, authorization)

    hosts.limit = limit
    monkeypatch.setattr(subprocess, "run", lambda line, **more: commands.append(line) or run(line, **more))
    lake = tmp_path / "lake"
    result = trimarf("run", "objaverse-xl", "--lake", lake, "--set=downloads.attempts=1", *SMALL).succeeds()
    assert sql(lake, "SELECT count(*) FROM captions") == [(4,)] and not refusals
    assert hosts.authorized == {
        ("huggingface.co", f"Bearer {HUB}"),
        ("cas-bridge.xethub.hf.co", None),
        ("github.com", f"Basic {BASIC}"),
        ("raw.githubusercontent.com", f"token {GITHUB}"),
        ("media.githubusercontent.com", f"token {GITHUB}"),
    }
    kept = [path.read_bytes() for path in (*files_of(lake), *files_of(tmp_path / "cache"))]
    shown = b"".join([*kept, f"{result}{commands}".encode()])
    assert "fetch" in str(commands) and not any(secret.encode() in shown for secret in (HUB, GITHUB, BASIC))


def test_a_lapsed_token_makes_no_public_file_dead(hosts, tmp_path, models, caplog):
    hosts.sketchfab("one", b"1")
    publish_on_github(hosts)
    hosts.limit = lambda path, header: (header and (404 if "usercontent" in path else 401), {})
    catalog(tmp_path / "lake", "objaverse-xl")
    assert download(tmp_path / "lake") == {}
    assert "refused your token" in caplog.text


@pytest.mark.parametrize("host", ["huggingface.co", "raw.githubusercontent.com"])
def test_a_token_that_lapses_in_mid_run_makes_no_file_dead(hosts, tmp_path, models, host):
    names = ("first", "public", "private", "gone")
    for name in names[:-1]:
        hosts.put(f"https://{host}/org/repo/main/{name}.stl", name.encode())
    (tmp_path / "list.txt").write_text("\n".join(f"https://{host}/org/repo/main/{n}.stl" for n in names))
    catalog(tmp_path / "lake", tmp_path / "list.txt")
    lake = open_lake(tmp_path / "lake")
    rows = query.rows(query.connect(lake), "FROM objects ORDER BY position")
    with (fetcher := Fetcher(lake.settings(), lake)).files(rows[:1]) as found:
        assert len(found) == 1

    def lapsed(path, header):
        return (404 if "usercontent" in path else 401) if header or "private" in path else None, {}

    hosts.limit = lapsed
    for order in (rows[1:], rows[:0:-1]):
        for row in order:
            with fetcher.files([row]) as found:
                assert [file.path for file in found.values()] == [row["path"]] * ("public" in row["path"])
        with pytest.raises(Postponed, match="Renew"):
            fetcher.finish()
        fetcher = Fetcher(lake.settings(), lake)

    hosts.limit = lambda path, header: (None, {})
    assert download(tmp_path / "lake") == {"gone.stl": "dead_link"}


def test_signed_addresses_that_have_lapsed_stay_pending(mirror, tmp_path, models):
    (tmp_path / "list.txt").write_text("\n".join(f"https://bucket.test/{n}.stl?signature={n}" for n in "ab"))
    catalog(tmp_path / "lake", tmp_path / "list.txt")
    mirror.faults = {".stl": 400}
    with pytest.raises(Postponed, match="HTTP 400"):
        download(tmp_path / "lake")


def test_no_other_address_gets_a_token(logged_in, monkeypatch):
    assert tokens.authorization(FILE) == f"Bearer {HUB}"
    assert tokens.authorization("https://raw.githubusercontent.com/a") == f"token {GITHUB}"
    for host in ("huggingface.co", "github.com", "raw.githubusercontent.com"):
        for shape in (
            "http://{}/",
            "https://{}.invalid/",
            "https://{}:8443/",
            "https://cdn.{}/",
            "https://a.invalid/{}/",
        ):
            assert tokens.authorization(shape.format(host)) is None
    monkeypatch.setenv("HF_ENDPOINT", "https://hub.invalid")
    assert tokens.authorization(FILE) is None
    monkeypatch.setenv("GITHUB_TOKEN", f"{GITHUB}\nmore")
    with pytest.raises(TrimarfError) as raised:
        tokens.authorization("https://github.com/")
    assert GITHUB not in str(raised.value)


def test_a_quota_that_is_used_up_is_not_asked_for_more(mirror, tmp_path):
    mirror.put(FILE, b"1")
    mirror.limit, web = in_windows(2), Web(Downloads())
    for _ in range(3):
        web.download(FILE, tmp_path / "file")
    assert len(mirror.asked) == 3


def test_a_throttle_that_outlasts_the_patience_leaves_objects_pending(mirror, tmp_path, models):
    mirror.sketchfab("one", b"1")
    mirror.publish()
    catalog(tmp_path / "lake", "objaverse-xl")
    mirror.faults = {"glbs/": (429, {"RateLimit": '"resolvers";r=0;t=5000'})}
    with pytest.raises(Postponed, match=r"downloads\.patience"):
        download(tmp_path / "lake")


def test_stopping_ends_the_wait(mirror, tmp_path):
    mirror.faults, stop = {"/": (429, {"Retry-After": "300"})}, threading.Event()
    threading.Timer(0.2, stop.set).start()
    with pytest.raises(Unreachable):
        Web(Downloads(), stop).download(FILE, tmp_path / "file")


def test_each_header_that_states_a_wait_is_read():
    assert retry_after({"ratelimit": '"api";r=7;t=200, "resolvers";r=0;t=55'}) == 55
    assert retry_after({"ratelimit": '"resolvers";r=7;t=55'}) is None
    github = {"x-ratelimit-remaining": "0", "x-ratelimit-reset": str(int(time.time()) + 100)}
    assert retry_after(github) == pytest.approx(100, abs=5)
