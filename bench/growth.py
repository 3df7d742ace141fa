"""Archiving one turn, in an archive of the usual size and in one of ten times that."""

import json
import statistics
import time
import uuid
from pathlib import Path

from lab import Failure, Home, Lab

SESSIONS_PER_PROJECT = 100


def exchange(session: str, cwd: str, number: int) -> str:
    """A prompt and its answer, as Claude Code writes them."""
    usage = {"input_tokens": 900, "output_tokens": 40}
    answer = {"id": f"{session}-{number}", "model": "claude-sonnet-4-5", "usage": usage}
    messages: list[dict[str, object]] = [
        {"role": "user", "content": f"Why does step {number} of {session[:8]} fail?"},
        {"role": "assistant", "content": [{"type": "text", "text": "A lock was held."}], **answer},
    ]
    common = {"sessionId": session, "cwd": cwd, "timestamp": f"2026-03-01T09:{number:02}:00Z"}
    lines = (
        {"type": it["role"], "uuid": f"{session}-{number}-{it['role']}", "message": it, **common}
        for it in messages
    )
    return "".join(json.dumps(line) + "\n" for line in lines)


class Archive:
    """A home with so many short sessions, of which the last goes on."""

    def __init__(self, lab: Lab, sessions: int) -> None:
        self.home, self.turns = Home(lab), 1
        self.hooks: list[float] = []
        self.with_worker: list[float] = []
        for number in range(sessions):
            self.session = str(uuid.uuid5(uuid.NAMESPACE_OID, str(number)))
            self.cwd = self.home.path / f"project{number // SESSIONS_PER_PROJECT}"
            self.file = Path(self.home.transcripts, self.cwd.name, f"{self.session}.jsonl")
            for folder in (self.cwd, self.file.parent):
                folder.mkdir(parents=True, exist_ok=True)
            self.file.write_text(exchange(self.session, str(self.cwd), 0))
        self.home.keepwell("ingest")

    def take_turn(self) -> None:
        with self.file.open("a") as log:
            log.write(exchange(self.session, str(self.cwd), self.turns))
        self.turns += 1
        stop = {"session_id": self.session, "cwd": str(self.cwd), "transcript_path": str(self.file)}
        began = time.perf_counter()
        run = self.home.keepwell("hook", "stop", "--client", "claude-code", stdin=json.dumps(stop))
        self.with_worker.append(time.perf_counter() - began)
        self.hooks.append(run.wall)

    def medians(self) -> tuple[float, float]:
        """Until the turn is archived, and until the worker has indexed it and ended."""
        shown = self.home.keepwell("show", f"{self.session}#{2 * self.turns - 1}").output
        if f"step {self.turns - 1} " not in shown:
            raise Failure("the last turn was not archived")
        return statistics.median(self.hooks[1:]), statistics.median(self.with_worker[1:])


def turn_times(lab: Lab, sizes: tuple[int, int], runs: int) -> list[tuple[float, float]]:
    """The sizes take turns, so that a change in the machine's speed meets both."""
    archives = [Archive(lab, sessions) for sessions in sizes]
    for _ in range(runs):
        for archive in archives:
            archive.take_turn()
    return [archive.medians() for archive in archives]
