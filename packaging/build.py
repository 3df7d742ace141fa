#!/usr/bin/env python3
"""Turn a release's binaries into packages for npm, PyPI and Homebrew, and into installers.

BINARIES is a folder of files such as keepwell-linux-x86_64. It needs npm, and the `wheel` module.
"""

import argparse
import hashlib
import json
import shutil
import subprocess
import sys
import tempfile
import tomllib
from dataclasses import dataclass
from pathlib import Path
from string import Template

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent
MANIFEST = tomllib.loads((ROOT / "Cargo.toml").read_text())
VERSION: str = MANIFEST["workspace"]["package"]["version"]
SUMMARY: str = MANIFEST["package"]["description"]


@dataclass(frozen=True)
class Platform:
    """One system and architecture, as each registry spells it."""

    release: str
    npm_os: str
    npm_cpu: str
    wheel: str

    @property
    def suffix(self) -> str:
        return ".exe" if self.npm_os == "win32" else ""

    @property
    def binary(self) -> str:
        return f"keepwell-{self.release}{self.suffix}"

    @property
    def npm_name(self) -> str:
        return f"keepwell-{self.npm_os}-{self.npm_cpu}"


PLATFORMS = [
    Platform("linux-x86_64", "linux", "x64", "manylinux_2_17_x86_64"),
    Platform("linux-aarch64", "linux", "arm64", "manylinux_2_17_aarch64"),
    Platform("macos-x86_64", "darwin", "x64", "macosx_10_12_x86_64"),
    Platform("macos-aarch64", "darwin", "arm64", "macosx_11_0_arm64"),
    Platform("windows-x86_64", "win32", "x64", "win_amd64"),
    Platform("windows-aarch64", "win32", "arm64", "win_arm64"),
]


class Script(Template):
    """A file with blanks such as @@version, since shells and Ruby have uses for `$`."""

    delimiter = "@@"


def place(source: Path, folder: Path, name: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, folder / name)
    (folder / name).chmod(0o755)


def npm_package(program: Path, name: str, fields: dict[str, object], out: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        place(program, folder, name)
        for document in ("LICENSE", "README.md"):
            shutil.copy(ROOT / document, folder)
        package = {"version": VERSION, "description": SUMMARY, "license": "MIT", **fields}
        (folder / "package.json").write_text(json.dumps(package, indent=2))
        subprocess.run(
            ["npm", "pack", "--silent", "--pack-destination", out], cwd=folder, check=True
        )


def npm_packages(binaries: dict[Platform, Path], out: Path) -> None:
    """One for each platform, and one that depends on them all. None has an install script."""
    for platform, binary in binaries.items():
        fields: dict[str, object] = {
            "name": platform.npm_name,
            "os": [platform.npm_os],
            "cpu": [platform.npm_cpu],
        }
        npm_package(binary, f"keepwell{platform.suffix}", fields, out)
    launcher: dict[str, object] = {
        "name": "keepwell",
        "bin": {"keepwell": "keepwell.mjs"},
        "engines": {"node": ">=18"},
        "optionalDependencies": {platform.npm_name: VERSION for platform in binaries},
    }
    npm_package(HERE / "keepwell.mjs", "keepwell.mjs", launcher, out)


def wheel(platform: Platform, binary: Path, out: Path) -> None:
    """The binary is the wheel's script, so no Python stands between a hook and it."""
    version = VERSION.replace("-beta.", "b")
    with tempfile.TemporaryDirectory() as scratch:
        data, info = (Path(scratch, f"keepwell-{version}.{end}") for end in ("data", "dist-info"))
        place(binary, data / "scripts", f"keepwell{platform.suffix}")
        info.mkdir()
        shutil.copy(ROOT / "LICENSE", info)
        (info / "WHEEL").write_text(
            f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: py3-none-{platform.wheel}\n"
        )
        (info / "METADATA").write_text(
            f"Metadata-Version: 2.1\nName: keepwell\nVersion: {version}\nSummary: {SUMMARY}\n"
            "License: MIT\nDescription-Content-Type: text/markdown\n\n"
            + (ROOT / "README.md").read_text()
        )
        subprocess.run([sys.executable, "-m", "wheel", "pack", scratch, "-d", out], check=True)


def scripts(binaries: dict[Platform, Path], url: str, out: Path) -> None:
    """The formula and the installers, which carry the checksum of each binary."""
    blanks = {"url": f"{url.rstrip('/')}/v{VERSION}", "version": VERSION, "summary": SUMMARY}
    blanks["homepage"] = url.removesuffix("/releases/download")
    for platform in PLATFORMS:
        binary = binaries.get(platform)
        digest = hashlib.sha256(binary.read_bytes()).hexdigest() if binary else ""
        blanks[platform.release.replace("-", "_")] = digest
    for name in ("keepwell.rb", "install.sh", "install.ps1"):
        (out / name).write_text(Script((HERE / name).read_text()).substitute(blanks))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binaries", type=Path, metavar="BINARIES")
    parser.add_argument("out", type=Path, metavar="OUT")
    parser.add_argument("--url", required=True, help="the address that releases are under")
    args = parser.parse_args()
    binaries = {it: args.binaries / it.binary for it in PLATFORMS}
    binaries = {platform: path for platform, path in binaries.items() if path.exists()}
    if not binaries:
        parser.error(f"{args.binaries} has no file such as {PLATFORMS[0].binary}")
    out = args.out.resolve()
    out.mkdir(parents=True, exist_ok=True)
    npm_packages(binaries, out)
    for platform, binary in binaries.items():
        wheel(platform, binary, out)
    scripts(binaries, args.url, out)


if __name__ == "__main__":
    main()
