"""A front to an S3 server on loopback. Like Amazon, it answers 301 to what is signed for another region.

It is a process of its own, because Delta holds Python's lock while it reads.
"""

import re
import select
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer

REGION = "eu-north-1"


@contextmanager
def in_another_region(port):
    """The address of a front to that port."""
    with subprocess.Popen([sys.executable, __file__, str(port)], stdout=subprocess.PIPE) as front:
        try:
            yield f"http://127.0.0.1:{int(front.stdout.readline())}"
        finally:
            front.kill()


class _Handler(BaseRequestHandler):
    """A connection's first request decides: the rest of one that is let through is only relayed."""

    def handle(self):
        start = self.request.recv(2**16)
        is_right = f"/{REGION}/s3/".encode() in start
        if is_right and not re.match(rb"HEAD /[^/]+ ", start):
            return self._relay(start)
        status = "200 OK" if is_right else "301 Moved Permanently"
        headers = f"x-amz-bucket-region: {REGION}\r\nContent-Length: 0\r\nConnection: close"
        return self.request.sendall(f"HTTP/1.1 {status}\r\n{headers}\r\n\r\n".encode())

    def _relay(self, start):
        with socket.create_connection(("127.0.0.1", int(sys.argv[1]))) as behind, suppress(ConnectionError):
            behind.sendall(start)
            other = {behind: self.request, self.request: behind}
            while data := (ready := select.select(other, [], [])[0][0]).recv(2**16):
                other[ready].sendall(data)


if __name__ == "__main__":
    with ThreadingTCPServer(("127.0.0.1", 0), _Handler) as server:
        print(server.server_address[1], flush=True)
        server.serve_forever()
