"""Database servers to sync with, and a meter for what goes over the wire to one."""

import os
import socket
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from lab import Cache, Failure, prepare

RIG = Path(__file__).resolve().parent.parent / "tests/rig/start-backend"


def install_servers(_: Cache) -> None:
    prepare(RIG, "install")


@dataclass(frozen=True)
class Server:
    url: str
    folder: Path

    def size(self) -> int:
        files = self.folder.rglob("*")
        return sum(file.stat().st_size for file in files if file.is_file())


@contextmanager
def server(kind: str) -> Iterator[Server]:
    """An empty server on loopback. It is kept out of the cache, which its user may not enter."""
    passed = ("PATH", "TMPDIR", "KEEPWELL_TEST_SERVERS")
    with tempfile.TemporaryDirectory() as folder:
        env = {name: os.environ[name] for name in passed if name in os.environ} | {"HOME": folder}
        started = subprocess.run(
            [RIG, kind, folder], env=env, capture_output=True, text=True, check=False
        )
        if started.returncode:
            raise Failure(f"{kind} did not start: {' '.join(started.stderr.split())[-200:]}")
        url = started.stdout.strip()
        try:
            yield Server(f"clickhouse+{url}" if url.startswith("http") else url, Path(folder))
        finally:
            subprocess.run([RIG, "stop", folder], env=env, check=False)


class Meter:
    """A proxy that counts bytes, and round trips: the times that a client speaks after a reply.

    The first words on each connection count too, so signing in is included.
    """

    def __init__(self, url: str) -> None:
        self.bytes = self.round_trips = 0
        self._counting = threading.Lock()
        self._port = urlsplit(url).port or 0
        self._listener = socket.create_server(("127.0.0.1", 0))
        own = self._listener.getsockname()[1]
        self.url = url.replace(f"127.0.0.1:{self._port}", f"127.0.0.1:{own}")
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self) -> None:
        while True:
            client, _ = self._listener.accept()
            database = socket.create_connection(("127.0.0.1", self._port))
            spoke_last = [database]
            for ends in ((client, database), (database, client)):
                ends[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                args = (*ends, client, spoke_last)
                threading.Thread(target=self._relay, args=args, daemon=True).start()

    def _relay(
        self,
        source: socket.socket,
        sink: socket.socket,
        client: socket.socket,
        spoke_last: list[socket.socket],
    ) -> None:
        with suppress(OSError):
            while data := source.recv(1 << 20):
                with self._counting:
                    self.bytes += len(data)
                    self.round_trips += source is client and spoke_last[0] is not client
                    spoke_last[0] = source
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)
