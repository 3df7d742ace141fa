"""Many clients of one server, each searching and saving as fast as it is answered."""

import json
import time
import uuid
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from http.client import HTTPConnection, HTTPException
from typing import Any
from urllib.parse import quote, urlsplit

from lab import Failure, Home


class Client:
    """One connection, kept open."""

    def __init__(self, url: str, key: str) -> None:
        self.connection = HTTPConnection(urlsplit(url).netloc, timeout=120)
        self.headers = {"Authorization": f"Bearer {key}"}

    def call(self, path: str, body: object = None) -> Any:
        method, sent = ("GET", None) if body is None else ("POST", json.dumps(body).encode())
        try:
            self.connection.request(method, path, sent, self.headers)
            response = self.connection.getresponse()
            answer = response.read()
        except (OSError, HTTPException) as cause:
            self.connection.close()
            raise Failure(f"{method} {path}: {cause!r}") from cause
        if response.status != 200:
            raise Failure(f"{method} {path}: {response.status} {answer[:200]!r}")
        return json.loads(answer)


@dataclass
class Tally:
    """What clients saw: the seconds that each call took, the texts saved, and the errors."""

    searches: list[float] = field(default_factory=list)
    saves: list[float] = field(default_factory=list)
    saved: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


def work(url: str, key: str, queries: list[str], end: float) -> Tally:
    client, tally = Client(url, key), Tally()
    while time.monotonic() < end:
        query = queries[len(tally.searches) % len(queries)]
        # Nothing in common but for chance, so that no save is taken for a repeat of another.
        text = " ".join(uuid.uuid4().hex[:12] for _ in range(4))
        try:
            started = time.perf_counter()
            client.call(f"/v1/search?q={quote(query)}")
            searched = time.perf_counter()
            tally.searches.append(searched - started)
            client.call("/v1/memories", {"text": text, "project": "example.com/acme/load"})
            tally.saves.append(time.perf_counter() - searched)
            tally.saved.append(text)
        except Failure as failure:
            tally.errors.append(str(failure))
    return tally


def load(home: Home, clients: int, seconds: float, queries: list[str]) -> tuple[Tally, int]:
    """What the clients saw, and how many of their saves are missing once the server is killed."""
    key = json.loads(home.keepwell("keys", "create", "load", "--json").output)["key"]
    with home.started("serve", "--port", "0", "--json") as server:
        assert server.stdout
        url, end = json.loads(server.stdout.readline())["url"], time.monotonic() + seconds
        with ProcessPoolExecutor(clients) as pool:
            turns = (queries[at % len(queries) :] + queries for at in range(clients))
            jobs = [pool.submit(work, url, key, own, end) for own in turns]
            tallies = [job.result() for job in jobs]
        server.kill()
    whole = Tally()
    for tally in tallies:
        whole.searches += tally.searches
        whole.saves += tally.saves
        whole.saved += tally.saved
        whole.errors += tally.errors
    listed = home.keepwell("memory", "list", "--all", "--all-projects", "--json").output
    kept = {memory["text"] for memory in json.loads(listed)["results"]}
    return whole, sum(text not in kept for text in whole.saved)
