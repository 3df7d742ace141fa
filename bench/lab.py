"""The benchmark's equipment: what it caches, throwaway homes, and ways to measure a process."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

AGENTSVIEW, CCUSAGE = "0.46.1", "20.0.24"
SMALL, LARGE = 300, 3000
MB = 1_000_000
PATH = "/usr/local/bin:/usr/bin:/bin"

Command = Sequence[str | Path]


class Failure(Exception):
    """A program under measurement failed, or did not do the work that was being timed."""


@dataclass(frozen=True)
class Cache:
    """What is made or downloaded once. Each method does nothing if its result is there."""

    folder: Path
    models: Path
    binary: Path

    def corpus(self, megabytes: int = SMALL) -> Path:
        home = self.folder / f"c{megabytes}"
        if not (home / "truth.json").exists():  # It is written last.
            shutil.rmtree(home, ignore_errors=True)
            script = Path(__file__).with_name("make_corpus.py")
            prepare(sys.executable, script, home, "--mb", str(megabytes))
        return home

    def large_corpus(self) -> Path:
        return self.corpus(LARGE)

    def real_sessions(self) -> Path:
        """Those of the sample data, which is not in the repository."""
        home = self.folder / "real"
        if not (home / "truth.json").exists():
            if not (shared := os.environ.get("KEEPWELL_SHARED")):
                sys.exit("the real sessions need KEEPWELL_SHARED, the folder of the sample data")
            data = Path(shared, "eval/real-sessions")
            home.mkdir(exist_ok=True)
            prepare("tar", "--extract", "--file", data / "home.tar.zst", "--directory", home)
            lines = (data / "questions.jsonl").read_text().splitlines()
            questions = [json.loads(line)["question"] for line in lines]
            (home / "truth.json").write_text(json.dumps({"questions": questions}))
        return home

    def agentsview(self) -> Path:
        prefix = self.folder / f"agentsview-{AGENTSVIEW}"
        if not (prefix / "bin/agentsview").exists():
            prepare(sys.executable, "-m", "venv", prefix)
            prepare(prefix / "bin/pip", "install", "--quiet", f"agentsview=={AGENTSVIEW}")
        return prefix / "bin/agentsview"

    def ccusage(self) -> Path:
        prefix = self.folder / f"ccusage-{CCUSAGE}"
        program = prefix / "node_modules/.bin/ccusage"
        if not program.exists():
            prepare("npm", "install", "--prefix", prefix, f"ccusage@{CCUSAGE}")
        return program

    def fetch_models(self) -> None:
        network = ("HF_", "SSL_CERT", "HTTPS_PROXY", "https_proxy")
        env = {name: value for name, value in os.environ.items() if name.startswith(network)}
        with tempfile.TemporaryDirectory() as home:
            env |= {"HOME": home, "KEEPWELL_MODELS": str(self.models)}
            prepare(self.binary, "models", "fetch", env=env)


def prepare(*command: str | Path, env: dict[str, str] | None = None) -> None:
    subprocess.run(command, env=env, check=True, stdout=sys.stderr)


@dataclass(frozen=True)
class Run:
    """What one process cost, in seconds and bytes, and what it printed."""

    wall: float
    cpu: float
    peak: int
    output: str


class Home:
    """A throwaway HOME, holding a corpus if one is given."""

    def __init__(self, lab: "Lab", corpus: Path | None = None, models: bool = False) -> None:
        self.binary = lab.cache.binary
        self.path = Path(tempfile.mkdtemp(dir=lab.scratch))
        self.env = {"HOME": str(self.path), "PATH": PATH, "TZ": "UTC"}
        if models:
            self.env["KEEPWELL_MODELS"] = str(lab.cache.models)
        # False while a server runs beside it, whose end is not to be waited for.
        self.is_alone = True
        self.truth: dict[str, Any] = {}
        if corpus:
            for editor in corpus.glob(".*"):
                shutil.copytree(editor, self.path / editor.name, copy_function=os.link)
            self.truth = json.loads((corpus / "truth.json").read_text())
            self.run(["rg", "--count", "--include-zero", "^.", self.transcripts])  # Warms them.

    @property
    def transcripts(self) -> Path:
        return self.path / ".claude/projects"

    @cached_property
    def repository(self) -> Path:
        shop = self.path / "shop"
        self.run(["git", "init", "--quiet", shop])
        self.run(["git", "-C", shop, "remote", "add", "origin", "git@example.com:acme/shop.git"])
        return shop

    def run(self, command: Command, stdin: str = "", cwd: Path | None = None) -> Run:
        """Run a program to its end, then wait for any that it left running."""
        with (
            tempfile.TemporaryFile("w+") as given,
            tempfile.TemporaryFile("w+") as out,
            tempfile.TemporaryFile("w+") as err,
        ):
            given.write(stdin)
            given.seek(0)
            started = time.perf_counter()
            child = subprocess.Popen(
                command, cwd=cwd or self.path, env=self.env, stdin=given, stdout=out, stderr=err
            )
            _, status, usage = os.wait4(child.pid, 0)
            wall = time.perf_counter() - started
            child.returncode = os.waitstatus_to_exitcode(status)
            out.seek(0)
            err.seek(0)
            found_nothing = command[0] == "rg" and child.returncode == 1
            if child.returncode and not found_nothing:
                name = " ".join([Path(command[0]).name, *map(str, command[1:3])])
                said = " ".join(err.read().split())[:200]
                raise Failure(f"`{name}` exited with {child.returncode}: {said}")
            if self.is_alone and not all_ended():
                raise Failure(f"`{Path(command[0]).name}` left a process running")
            return Run(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024, out.read())

    def keepwell(self, *args: str | Path, stdin: str = "", cwd: Path | None = None) -> Run:
        return self.run([self.binary, *args], stdin, cwd)

    def size(self, folder: str) -> int:
        files = (self.path / folder).rglob("*")
        return sum(file.stat().st_size for file in files if file.is_file())

    @contextmanager
    def started(self, *args: str, cwd: Path | None = None) -> Iterator["subprocess.Popen[str]"]:
        """Keepwell, running until the block ends."""
        with subprocess.Popen(
            [self.binary, *args],
            cwd=cwd or self.path,
            env=self.env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        ) as child:
            try:
                yield child
            finally:
                child.terminate()


class Lab:
    """Hands out homes. One with an ingested corpus is shared among sections."""

    def __init__(self, cache: Cache, scratch: Path) -> None:
        self.cache, self.scratch = cache, scratch
        self._ingested: dict[tuple[int, bool], tuple[Home, Run]] = {}

    def ingested(self, megabytes: int = SMALL, models: bool = False) -> tuple[Home, Run]:
        """A home whose corpus Keepwell has ingested, and what that cost."""
        if (megabytes, models) not in self._ingested:
            home = Home(self, self.cache.corpus(megabytes), models)
            self._ingested[megabytes, models] = home, home.keepwell("ingest")
        return self._ingested[megabytes, models]


def median(runs: Iterator[Run]) -> float:
    """The median wall time, less the first run, which warms the caches."""
    next(runs)
    return statistics.median(run.wall for run in runs)


def all_ended(patience: float = 30) -> bool:
    """Wait for detached processes, which all fall to this one as the first of its namespace."""
    deadline = time.monotonic() + patience
    while time.monotonic() < deadline:
        try:
            if os.waitpid(-1, os.WNOHANG)[0] == 0:
                time.sleep(0.005)
        except ChildProcessError:
            return True
    return False


def idle(child: "subprocess.Popen[str]", seconds: float) -> tuple[int, float]:
    """The resident bytes of a process once it has come to rest, and the CPU time it then uses."""

    def sample(pause: float) -> tuple[int, float]:
        time.sleep(pause)
        if child.poll() is not None:
            raise Failure(f"a process that should be idle exited with {child.returncode}")
        fields = Path(f"/proc/{child.pid}/stat").read_text().rpartition(")")[2].split()
        user, system, pages = (int(fields[at]) for at in (11, 12, 21))
        return pages * os.sysconf("SC_PAGESIZE"), (user + system) / os.sysconf("SC_CLK_TCK")

    _, before = sample(3)
    resident, after = sample(seconds)
    return resident, after - before
