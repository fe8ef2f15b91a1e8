"""A stand-in on loopback for every host. `https://host/path` is its file `host/path`."""

import gzip
import hashlib
import json
import os
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import polars as pl

from trimarf_assets.engine.lakes import open_lake
from trimarf_assets.errors import BadObject
from trimarf_assets.lake import query
from trimarf_assets.sources.fetching import Fetcher
from trimarf_assets.sources.objaverse import V1, XL

OBJ = b"mtllib chair.mtl\nv 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n"
_COLUMNS = ("fileIdentifier", "source", "license", "fileType", "sha256", "metadata")


def download(lake):
    """Fetch every object as a step would. Returns the kinds of failure, by path."""
    rows = query.rows(query.connect(opened := open_lake(lake)), "FROM objects WHERE NOT missing")
    return fetched(Fetcher(opened.settings(), opened), rows)


def fetched(fetcher, rows):
    with fetcher.files(rows) as files:
        names = {row["object_id"]: row["path"] for row in rows}
        faults = {names[id_]: file.kind for id_, file in files.items() if isinstance(file, BadObject)}
    fetcher.finish()
    return faults


def sha256(data):
    return hashlib.sha256(data).hexdigest()


class Mirror:
    def __init__(self, folder):
        self.folder, self.asked, self.rows, self.paths = folder, [], [], {}
        self.faults = {}
        """By part of a path: a status, or a status and headers, to answer with instead."""
        self.key = None
        """The query string without which no file is served."""
        self.gives_etags = True
        self.limit = lambda path, authorization: (None, {})
        """Gives a status to refuse a request with, or None; and headers for the response either way."""
        self.authorized = set()
        """Each host with each Authorization header that it was sent."""

    def put(self, url, data):
        path = self.folder / url.partition("://")[2]
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        return path

    def sketchfab(self, uid, data, license="CC BY", served=True):
        """`served` may be other bytes than those that the index describes, or false for a dead link."""
        self.paths[uid] = f"glbs/000-000/{uid}.glb"
        if served:
            self.put(f"{V1}/{self.paths[uid]}", data if served is True else served)
        return self.row(f"https://sketchfab.com/3d-models/{uid}", "sketchfab", "glb", data, license)

    def github(self, repository, files, lfs=()):
        """Commits the files, and returns the start of their identifiers."""
        work = self.folder / "work" / repository
        pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:{}\nsize {}\n"
        stored = files | {
            path: pointer.format(sha256(files[path]), len(files[path])).encode() for path in lfs
        }
        for path, data in stored.items():
            (work / path).parent.mkdir(parents=True, exist_ok=True)
            (work / path).write_bytes(data)
        bare = self.folder / "github.com" / f"{repository}.git"
        git = ["git", "-C", work, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        for command in (
            ["init"],
            ["add", "."],
            ["commit", "-m", "Add"],
            ["clone", "--bare", "-c", "uploadpack.allowFilter=true", ".", bare],
        ):
            subprocess.run([*git, *command], check=True, capture_output=True)
        commit = subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()
        for path, data in stored.items():
            self.put(f"https://raw.githubusercontent.com/{repository}/{commit}/{path}", data)
        for path in lfs:
            self.put(f"https://media.githubusercontent.com/media/{repository}/{commit}/{path}", files[path])
        return f"https://github.com/{repository}/blob/{commit}"

    def row(self, identifier, origin, kind, data, license=None):
        self.rows.append((identifier, origin, license, kind, sha256(data), "{}"))
        return identifier

    def publish(self):
        """Writes the indexes."""
        frame = pl.DataFrame(self.rows, dict.fromkeys(_COLUMNS, pl.String), orient="row")
        for origin in ("sketchfab", "github", "smithsonian", "thingiverse"):
            frame.filter(source=origin).write_parquet(self.put(f"{XL}/{origin}/{origin}.parquet", b""))
            frame.filter(source=origin).head(1).write_parquet(
                self.put(f"{XL}/{origin}/alignment.parquet", b"")
            )
        indexes = {
            "object-paths": self.paths,
            "lvis-annotations": {"chair": list(self.paths)[:2]},
            "metadata/000-000": {uid: {"license": "by", "name": f"Title of {uid}"} for uid in self.paths},
        }
        for name, index in indexes.items():
            self.put(f"{V1}/{name}.json.gz", gzip.compress(json.dumps(index).encode()))

    def __enter__(self):
        mirror = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                path, _, query = self.path.partition("?")
                mirror.asked.append(path := unquote(path))
                mirror.authorized.add((path.split("/")[1], self.headers["Authorization"]))
                refusal, self.quota = mirror.limit(path, self.headers["Authorization"])
                fault = refusal or next(
                    (fault for part, fault in mirror.faults.items() if part in path), None
                )
                file = mirror.folder / path.lstrip("/")
                if fault:
                    self._send(*(fault if isinstance(fault, tuple) else (fault, {})))
                elif ".git/" in path:
                    self._git(path, query)
                else:
                    self._file(file, query) if file.is_file() else self._send(404, {})

            do_POST = do_GET

            def _file(self, file, query):
                if mirror.key not in (None, query):
                    return self._send(403, {})
                tag = {"ETag": f'"{file.stat().st_mtime_ns}"'} if mirror.gives_etags else {}
                return self._send(200, tag, file.read_bytes())

            def _git(self, path, query):
                if not (mirror.folder / path.lstrip("/").partition(".git/")[0]).with_suffix(".git").is_dir():
                    if self.headers["Authorization"]:
                        return self._send(404, {})
                    return self._send(401, {"WWW-Authenticate": 'Basic realm="GitHub"'})
                request = {
                    "GIT_PROJECT_ROOT": str(mirror.folder),
                    "GIT_HTTP_EXPORT_ALL": "1",
                    "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
                    "CONTENT_TYPE": self.headers.get("Content-Type", ""),
                    "REQUEST_METHOD": self.command,
                    "PATH_INFO": path,
                    "QUERY_STRING": query,
                }
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                reply = subprocess.check_output(["git", "http-backend"], input=body, env=os.environ | request)
                head, _, data = reply.partition(b"\r\n\r\n")
                return self._send(200, dict(line.split(": ", 1) for line in head.decode().splitlines()), data)

            def _send(self, status, headers, data=b""):
                self.send_response(status)
                for name, value in (headers | self.quota | {"Content-Length": str(len(data))}).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(data)

            def log_message(self, *message):
                pass

        self._http = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self._http.shutdown()
        self._http.server_close()
