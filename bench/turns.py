"""What it costs to sync one more turn of a session, from the machine that has it to another."""

import json
import random
import statistics
from dataclasses import dataclass

from lab import Failure, Home, Lab
from make_corpus import TOPIC_WORDS

TURNS = 21


@dataclass(frozen=True)
class TurnCost:
    """Medians of a whole `keepwell sync`, in seconds."""

    sending: float
    fetching: float


def exchange(number: int, rng: random.Random) -> str:
    """The lines of a prompt, a call, its 6 KB of output and an answer, as Claude Code logs them."""

    def words(count: int) -> str:
        return " ".join(rng.choices(TOPIC_WORDS, k=count))

    call = f"toolu_{number:024}"
    contents = [
        ("user", {"type": "text", "text": words(20)}),
        ("assistant", {"type": "tool_use", "id": call, "name": "Read", "input": {"path": "a.rs"}}),
        ("user", {"type": "tool_result", "tool_use_id": call, "content": words(800)}),
        ("assistant", {"type": "text", "text": words(80)}),
    ]
    lines = []
    for step, (role, content) in enumerate(contents, 4 * number):
        message: dict[str, object] = {"role": role, "content": [content]}
        if role == "assistant":
            usage = {"input_tokens": 1000, "output_tokens": 100}
            message |= {"id": f"msg_{step}", "model": "claude-sonnet-4-5", "usage": usage}
        at = f"2026-03-01T{step // 3600:02}:{step // 60 % 60:02}:{step % 60:02}Z"
        place = {"uuid": f"u{step}", "parentUuid": f"u{step - 1}" if step else None}
        line = {"type": role, "cwd": "/work/shop", "timestamp": at, "message": message} | place
        lines.append(json.dumps(line) + "\n")
    return "".join(lines)


def turn_cost(lab: Lab, size: int) -> TurnCost:
    """The cost for a session of `size` bytes, with a SQLite file as the remote."""
    laptop, desktop = Home(lab), Home(lab)
    transcript = laptop.transcripts / "shop/long.jsonl"
    transcript.parent.mkdir(parents=True)
    rng, number = random.Random(size), 0
    with transcript.open("w") as file:
        while file.tell() < size:
            file.write(exchange(number, rng))
            number += 1
    laptop.keepwell("ingest")
    for home in (laptop, desktop):
        home.env |= {"KEEPWELL_SYNC_MANUAL": "true", "KEEPWELL_AUTHOR": "ana@example.com"}
        home.keepwell("use", f"sqlite:{laptop.path}/remote.db", "--yes")
        home.keepwell("sync")

    sending, fetching = [], []
    for turn in range(TURNS):
        with transcript.open("a") as file:
            file.write(exchange(number + turn, rng))
        laptop.keepwell("ingest")
        sent, fetched = (home.keepwell("sync", "--json") for home in (laptop, desktop))
        if json.loads(sent.output)["sent"]["sessions"] != 1:
            raise Failure("the turn was not sent")
        sending.append(sent.wall)
        fetching.append(fetched.wall)
    ours, theirs = (json.loads(it.keepwell("stats", "--json").output) for it in (laptop, desktop))
    if ours["tokens"] != theirs["tokens"]:
        raise Failure("the other machine does not count what the first does")
    return TurnCost(statistics.median(sending), statistics.median(fetching))
