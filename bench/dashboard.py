"""How long each page of the dashboard takes to arrive."""

import json
import statistics
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from http.client import HTTPConnection
from typing import Any
from urllib.parse import quote, urlsplit

from lab import Failure, Home
from make_corpus import START, TOPIC_WORDS

LONG_TURNS = 10_000
VISITS = 6


def add_long_session(home: Home) -> str:
    """Archive a session of prompts, tool calls and answers, and return its id."""
    lines = []
    for turn in range(LONG_TURNS):
        words, call = " ".join(TOPIC_WORDS[turn % 20 :][:60]), f"call-{turn // 4}"
        role, block = [
            ("user", {"type": "text", "text": words}),
            ("assistant", {"type": "tool_use", "id": call, "name": "Bash", "input": {"c": words}}),
            ("user", {"type": "tool_result", "tool_use_id": call, "content": words * 8}),
            ("assistant", {"type": "text", "text": f"{words}\n\n```rust\nlet a = {turn};\n```"}),
        ][turn % 4]
        message: dict[str, Any] = {"role": role, "content": [block]}
        if role == "assistant":
            usage = {"input_tokens": 1000, "output_tokens": 100}
            message |= {"id": f"long-{turn}", "model": "claude-sonnet-4-5", "usage": usage}
        at = datetime.fromtimestamp(START + turn * 10, UTC).isoformat()
        common = {"sessionId": "long", "cwd": str(home.repository), "timestamp": at}
        lines.append(json.dumps({"type": role, "uuid": f"l{turn}", "message": message, **common}))
    (home.transcripts / "long").mkdir()
    (home.transcripts / "long/long.jsonl").write_text("\n".join(lines) + "\n")
    home.keepwell("ingest")
    return "claude-code:long"


def addresses(home: Home) -> dict[str, str]:
    """Every page, each at its heaviest: for all time, and of the busiest project."""

    def first(query: str) -> str:
        return quote(json.loads(home.keepwell("sql", query, "--json").output)["rows"][0][0], "")

    def day(number: int) -> str:
        return datetime.fromtimestamp(START + number * 86_400, UTC).date().isoformat()

    long = add_long_session(home)
    project = first("SELECT project FROM sessions GROUP BY 1 ORDER BY count(*) DESC")
    session = first("SELECT id FROM sessions ORDER BY updated DESC")
    memory = first("SELECT id FROM memories")
    shop = first("SELECT project FROM memories WHERE project IS NOT NULL")
    plain = (
        "sessions projects costs compare memories review tasks decisions graph timeline tidy told"
    )
    return {
        "Overview": "/",
        "Search for ten words": "/search?q=" + "+".join(TOPIC_WORDS[:10]),
        **{name.capitalize(): f"/{name}" for name in plain.split()},
        **{f"Costs by {by}": f"/costs?by={by}" for by in ("session", "branch", "window")},
        "Costs of 90 days, beside the 90 before": f"/costs?since={day(90)}&until={day(179)}",
        "The sessions that called a tool": "/costs?by=session&tool=Bash",
        "The busiest project": f"/projects/{project}",
        "The latest session": f"/sessions/{session}",
        f"A session of {LONG_TURNS:,} turns": f"/sessions/{long}",
        "The same, at its last turn": f"/sessions/{long}?turn={LONG_TURNS}",
        "The same, its prompts and answers": f"/sessions/{long}?only=dialogue",
        "The same, finding ten words": f"/sessions/{long}?q=" + "+".join(TOPIC_WORDS[:10]),
        "A memory": f"/memories/{memory}",
        "Its form": f"/memories/{memory}/edit",
        "Memories that contain a word": f"/memories?containing={TOPIC_WORDS[0]}",
        "The latest findings": "/review?tray=findings",
        "What the graph states": "/graph?basis=stated",
        "A preview of pruning": f"/tidy?project={shop}&job=prune",
        "Briefing": f"/briefing?project={shop}",
        "SQL": "/sql?q=" + quote("SELECT * FROM sessions ORDER BY updated DESC LIMIT 50"),
    }


def page_times(home: Home) -> Iterator[tuple[str, float, float]]:
    """Each page's name, and the seconds to its last byte: the first time, then the median."""
    pages = addresses(home)
    key = json.loads(home.keepwell("keys", "create", "dashboard", "--json").output)["key"]
    headers = {"Authorization": f"Bearer {key}"}
    with home.started("serve", "--port", "0", "--json") as server:
        assert server.stdout
        connection = HTTPConnection(urlsplit(json.loads(server.stdout.readline())["url"]).netloc)

        def visit(address: str) -> float:
            started = time.perf_counter()
            connection.request("GET", address, headers=headers)
            response = connection.getresponse()
            if not response.read().endswith(b"</html>") or response.status != 200:
                raise Failure(f"`{address}` answered {response.status}")
            return time.perf_counter() - started

        for name, address in pages.items():
            yield name, visit(address), statistics.median(visit(address) for _ in range(VISITS))
