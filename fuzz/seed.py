"""Makes a corpus for the fuzz targets from the sources kept in Keepwell stores.

Usage: python3 fuzz/seed.py STORE...   (needs the zstd program)
"""

import hashlib
import sqlite3
import subprocess
import sys
from pathlib import Path

SEED_BYTES = 16_000
FIRST_CHUNKS = """
    SELECT format, seed, data FROM sources
    JOIN source_chunks c ON c.num = (SELECT min(num) FROM source_chunks WHERE source = sources.num)
"""


def keep(target: str, seed: bytes) -> None:
    folder = Path(__file__).parent / "corpus" / target
    folder.mkdir(parents=True, exist_ok=True)
    (folder / hashlib.sha256(seed).hexdigest()[:16]).write_bytes(seed)


def main() -> None:
    for store in sys.argv[1:]:
        database = sqlite3.connect(f"{Path(store).resolve().as_uri()}?mode=ro", uri=True)
        for name, state, data in database.execute(FIRST_CHUNKS):
            text = subprocess.run(["zstd", "-d"], input=data, capture_output=True, check=True).stdout
            # Whole lines from all through a log, since its later records are of other kinds.
            pieces = [b""]
            for line in text.splitlines(keepends=True):
                if len(pieces[-1]) + len(line) > SEED_BYTES:
                    pieces.append(b"")
                pieces[-1] += line
            for piece in pieces[:20]:
                keep("readers", f"{name}\n{state}\n".encode() + piece)
            keep("redactor", pieces[0])


if __name__ == "__main__":
    main()
