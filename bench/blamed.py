"""A repository for timing blame: the corpus's most edited file, as its sessions left it."""

import json
from dataclasses import dataclass
from pathlib import Path

from lab import Failure, Home

COMMITS = 200
MOST_EDITED = """
    SELECT t.path, s.cwd, count(*) FROM touches t JOIN sessions s ON s.id = t.session
    WHERE t.changed GROUP BY 1, 2 ORDER BY 3 DESC LIMIT 1"""
EDITS = """
    SELECT m.text FROM touches t JOIN messages m USING (session, turn)
    WHERE t.changed AND t.path = '{}' ORDER BY m.at DESC LIMIT {}"""


@dataclass(frozen=True)
class Blamed:
    checkout: Path
    file: str
    edits: int
    # The longest line of each commit, counted from 1.
    lines: list[int]


def build(home: Home) -> Blamed:
    """Commit the file's last edits one by one, in a checkout that is merged into their project."""

    def rows(query: str) -> list[list[str]]:
        found: list[list[str]] = json.loads(home.keepwell("sql", query, "--json").output)["rows"]
        return found

    def git(*args: str) -> None:
        identity = ["-c", "user.name=Dev", "-c", "user.email=dev@example.com", "-c", "gc.auto=0"]
        home.run(["git", *identity, *args], cwd=checkout)

    path, cwd, edits = rows(MOST_EDITED)[0]
    checkout, file = home.path / "blamed", str(Path(path).relative_to(cwd))
    (checkout / file).parent.mkdir(parents=True)
    git("init", "--quiet")
    text: list[str] = []
    longest = []
    for (call,) in reversed(rows(EDITS.format(path, COMMITS))):
        added = json.loads(call)["new_string"].split("\n")
        longest.append(len(text) + 1 + added.index(max(added, key=len)))
        text += added
        (checkout / file).write_text("\n".join(text) + "\n")
        git("add", ".")
        git("commit", "--quiet", "--message", "Go on")
    home.keepwell("projects", "register", checkout)
    home.keepwell("projects", "merge", checkout, cwd, "--yes")
    if not longest:
        raise Failure("the corpus has no edits")
    return Blamed(checkout, file, int(edits), longest)
