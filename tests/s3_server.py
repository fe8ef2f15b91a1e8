"""SeaweedFS on loopback, with dummy credentials."""

import json
import socket
import subprocess

import boto3
from botocore.config import Config
from tenacity import retry, stop_after_delay, wait_fixed

_PORTS = ("master.port", "volume.port", "filer.port", "s3.port")


def free_ports(count):
    listeners = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [listener.getsockname()[1] for listener in listeners]
    for listener in listeners:
        listener.close()
    return ports


class S3Server:
    def __init__(self, folder):
        self._folder = folder
        names = [*_PORTS, *(f"{name}.grpc" for name in _PORTS)]
        self._ports = dict(zip(names, free_ports(len(names)), strict=True))
        self.environment = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self._ports['s3.port']}",
            "AWS_ACCESS_KEY_ID": "dummy",
            "AWS_SECRET_ACCESS_KEY": "dummy-secret-key",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        self.client = boto3.client(
            "s3",
            endpoint_url=self.environment["AWS_ENDPOINT_URL"],
            aws_access_key_id="dummy",
            aws_secret_access_key="dummy-secret-key",
            region_name="us-east-1",
            config=Config(retries={"max_attempts": 0}),
        )

    def __enter__(self):
        keys = [{"accessKey": "dummy", "secretKey": "dummy-secret-key"}]
        identity = {"name": "test", "credentials": keys, "actions": ["Admin", "Read", "Write", "List"]}
        (self._folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        self.process = subprocess.Popen(
            [
                *("weed", "server", "-s3", f"-dir={self._folder}", f"-s3.config={self._folder / 's3.json'}"),
                *("-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-s3.port.iceberg=0"),
                *("-master.volumeSizeLimitMB=256", "-volume.max=50", "-volume.minFreeSpace=0"),
                *(f"-{name}={port}" for name, port in self._ports.items()),
            ],
            cwd=self._folder,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        try:
            self._make_bucket()
        except Exception:
            self.__exit__()
            raise
        return self

    @retry(stop=stop_after_delay(90), wait=wait_fixed(0.5), reraise=True)
    def _make_bucket(self):
        if not self.client.list_buckets()["Buckets"]:
            self.client.create_bucket(Bucket="test")
        self.client.put_object(Bucket="test", Key="ready", Body=b"x" * 4096)

    def __exit__(self, *error):
        self.process.kill()
        self.process.wait()
