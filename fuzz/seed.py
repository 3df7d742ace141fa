"""Makes a corpus for the fuzz targets from the sources in an export.

Usage: keepwell export --archive | python3 fuzz/seed.py
"""

import hashlib
import json
import sys
from pathlib import Path

SEED_BYTES = 16_000


def keep(target: str, seed: bytes) -> None:
    folder = Path(__file__).parent / "corpus" / target
    folder.mkdir(parents=True, exist_ok=True)
    (folder / hashlib.sha256(seed).hexdigest()[:16]).write_bytes(seed)


def pieces(text: bytes) -> list[bytes]:
    """Whole lines from all through a log, since its later records are of other kinds."""
    cut = [b""]
    for line in text.splitlines(keepends=True):
        if len(cut[-1]) + len(line) > SEED_BYTES:
            cut.append(b"")
        cut[-1] += line
    return cut[:20]


def main() -> None:
    head = b""
    for line in map(json.loads, sys.stdin.buffer):
        if source := line.get("source"):
            head = f"{source['format']}\n{source['seed']}\n".encode()
        for piece in pieces(line["text"].encode()) if "text" in line else []:
            keep("readers", head + piece)
            keep("redactor", piece)


if __name__ == "__main__":
    main()
