#!/usr/bin/env python3
"""Run a real coding client against the scripted model, with no network but loopback.

    run_client.py CLIENT HOME PROJECT PROMPT REPLIES.json [options] [-- client arguments]
    run_client.py install

A client is installed from npm into $CLIENTS_CACHE on first use; `install` installs them all.
It gets an empty environment and its own network, mount and PID namespaces, which takes root or
user namespaces. That keeps it from the machine's settings, but is no sandbox for files.

With PROMPT "-" the client gets only the arguments after "--" and keeps stdin (subcommands, the
TUI). Exit status: the client's own, 124 on timeout, 77 if namespaces are unavailable.
"""

import argparse
import contextlib
import fcntl
import json
import os
import shutil
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path

from mock_model import Json, MockModel

PACKAGES = {
    "claude": "@anthropic-ai/claude-code@2.1.358",
    "codex": "@openai/codex@0.177.3",
    "gemini": "@google/gemini-cli@0.72.0",
    "opencode": "opencode-ai@1.19.5",
    "copilot": "@github/copilot@1.0.102",
    "cline": "cline@3.0.76",
    "qwen": "@qwen-code/qwen-code@0.24.4",
    "droid": "droid@0.215.0",
    "pi": "@earendil-works/pi-coding-agent@1.11.0",
}
# These clients need a later Node than the machine may have, and get conda-forge's.
NODE, NEED_NODE = "nodejs=22", {"qwen", "pi"}
PORT, KEY = 8399, "dummy-key"
URL = f"http://127.0.0.1:{PORT}"
SYSTEM_FOLDERS = ["/etc/claude-code", "/etc/codex", "/etc/gemini-cli", "/etc/opencode"]
CLINE_PROVIDER = {
    "provider": "openai-compatible",
    "apiKey": KEY,
    "model": "gpt-4.1",
    "baseUrl": URL + "/v1",
}
DROID_MODEL = {
    "id": "custom:mock",
    "model": "gpt-4.1",
    "baseUrl": URL + "/v1",
    "apiKey": KEY,
    "provider": "generic-chat-completion-api",
}
SYSTEM_FILES = {
    "/etc/codex/config.toml": 'model_provider = "mock"\n[model_providers.mock]\nname = "mock"\n'
    f'base_url = "{URL}/v1"\nenv_key = "MOCK_API_KEY"\n',
    "/etc/gemini-cli/system-defaults.json": json.dumps(
        {"security": {"auth": {"selectedType": "gemini-api-key"}}}
    ),
    "/run/cline.json": json.dumps(
        {
            "version": 1,
            "lastUsedProvider": "openai-compatible",
            "providers": {
                "openai-compatible": {
                    "settings": CLINE_PROVIDER,
                    "updatedAt": "2026-01-01T00:00:00.000Z",
                }
            },
        }
    ),
    "/run/droid.json": json.dumps({"customModels": [DROID_MODEL]}),
    "/run/pi.js": f'export default (pi) => pi.registerProvider("anthropic", {{baseUrl: "{URL}"}})',
}
CANNOT_ISOLATE, TIMED_OUT = 77, 124


@dataclass
class Job:
    """All that the half inside the namespaces needs to know."""

    argv: list[str]
    env: dict[str, str]
    project: str
    stdin: bool
    replies: list[Json]
    requests: str
    timeout: float
    linger: float
    links: dict[str, str]


def cached(name: str) -> Path:
    """The folder in the cache that is kept for a program."""
    cache = os.environ.get("CLIENTS_CACHE") or sys.exit("set CLIENTS_CACHE to a directory")
    prefix = Path(cache).resolve() / name
    prefix.mkdir(parents=True, exist_ok=True)
    return prefix


def install_node() -> str:
    """Install the later Node unless it is there; return its program."""
    prefix = cached("node") / NODE.replace("=", "-")
    with (prefix.parent / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (prefix / "bin/node").exists():
            create = ["micromamba", "create", "--quiet", "--yes", "--prefix", str(prefix)]
            channel = ["--override-channels", "--channel", "conda-forge"]
            subprocess.run([*create, *channel, NODE], check=True, stdout=sys.stderr)
    return str(prefix / "bin/node")


def install(client: str) -> Path:
    """Install the pinned version of a client unless it is there; return the folder it is in."""
    prefix = cached(client)
    with (prefix / "installed").open("a+") as stamp:
        fcntl.flock(stamp, fcntl.LOCK_EX)
        stamp.seek(0)
        if stamp.read() != PACKAGES[client]:
            npm = ["npm", "install", "--prefix", str(prefix), "--no-audit", "--no-fund"]
            subprocess.run([*npm, "--save-exact", PACKAGES[client]], check=True, stdout=sys.stderr)
            stamp.truncate(0)
            stamp.write(PACKAGES[client])
    return prefix / "node_modules/.bin"


def wiring(client: str, prompt: str, extra: list[str]) -> tuple[dict[str, str], list[str]]:
    """The environment and headless arguments that point a client at the mock."""
    if client == "claude":
        return {
            "ANTHROPIC_BASE_URL": URL,
            "ANTHROPIC_API_KEY": KEY,
            "CLAUDE_CODE_TMPDIR": "/run/tmp",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }, ["-p", prompt, *extra]
    if client == "codex":  # Its provider is in SYSTEM_FILES.
        return {"MOCK_API_KEY": KEY}, ["exec", "--skip-git-repo-check", *extra, prompt]
    if client == "gemini":
        return {
            "GOOGLE_GEMINI_BASE_URL": URL,
            "GEMINI_API_KEY": KEY,
            "GEMINI_MODEL": "gemini-2.5-pro",
        }, ["-p", prompt, *extra]
    if client == "opencode":
        config = {
            "model": "anthropic/claude-sonnet-4-5",
            "autoupdate": False,
            "provider": {"anthropic": {"options": {"baseURL": URL + "/v1", "apiKey": KEY}}},
        }
        return {
            "OPENCODE_CONFIG_CONTENT": json.dumps(config),
            "OPENCODE_DISABLE_MODELS_FETCH": "1",
            "npm_config_offline": "true",
        }, ["run", *extra, prompt]
    if (
        client == "cline"
    ):  # Without --act it goes on until the model calls a tool that ends the run.
        return {
            "CLINE_PROVIDER_SETTINGS_PATH": "/run/cline.json",
            "CLINE_SESSION_BACKEND_MODE": "local",
        }, ["--act", *extra, prompt]
    if client == "qwen":
        return {
            "OPENAI_BASE_URL": URL + "/v1",
            "OPENAI_API_KEY": KEY,
            "OPENAI_MODEL": "qwen3-coder-plus",
        }, ["--auth-type", "openai", *extra, "-p", prompt]
    if client == "droid":
        model = ["--settings", "/run/droid.json", "--model", DROID_MODEL["id"]]
        return {"FACTORY_AIRGAP_ENABLED": "true"}, ["exec", *model, *extra, prompt]
    if client == "pi":
        model = ["--extension", "/run/pi.js", "--model", "anthropic/claude-sonnet-4-5"]
        return {"ANTHROPIC_API_KEY": KEY, "PI_OFFLINE": "1"}, [*model, *extra, "-p", prompt]
    return {
        "COPILOT_PROVIDER_BASE_URL": URL + "/v1",
        "COPILOT_PROVIDER_API_KEY": KEY,
        "COPILOT_MODEL": "gpt-4.1",
        "COPILOT_OFFLINE": "true",
        "COPILOT_AUTO_UPDATE": "false",
    }, ["-p", prompt, *extra]


def replace_system_config() -> None:
    """Replace machine-wide client settings, in this mount namespace only, so HOME needs none."""
    subprocess.run(["mount", "-t", "tmpfs", "none", "/run"], check=True)
    for name, mode in (("up", 0o755), ("wk", 0o755), ("bin", 0o755), ("tmp", 0o700)):
        Path("/run", name).mkdir(mode)
    layers = "lowerdir=/etc,upperdir=/run/up,workdir=/run/wk"
    subprocess.run(["mount", "-t", "overlay", "none", "-o", layers, "/etc"], check=True)
    for folder in SYSTEM_FOLDERS:
        Path(folder).mkdir(exist_ok=True)
        subprocess.run(["mount", "-t", "tmpfs", "-o", "mode=755", "none", folder], check=True)
    for path, text in SYSTEM_FILES.items():
        Path(path).write_text(text)


def await_orphans(seconds: float) -> None:
    """Wait at most so long for what the client left running, which falls to the first process."""
    deadline = time.monotonic() + seconds
    with contextlib.suppress(ChildProcessError):
        while time.monotonic() < deadline:
            os.waitpid(-1, os.WNOHANG)
            time.sleep(0.05)


def inside(job: Job) -> int:
    """Serve the mock and run the client, as the first process of the new namespaces."""
    try:
        subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
        replace_system_config()
    except (OSError, subprocess.CalledProcessError) as error:
        print(f"run_client: cannot isolate: {error}", file=sys.stderr)
        return CANNOT_ISOLATE
    for name, target in job.links.items():
        Path("/run/bin", name).symlink_to(target)
    mock = MockModel(job.replies, Path(job.requests), PORT)
    threading.Thread(target=mock.serve_forever, daemon=True).start()
    try:
        stdin = None if job.stdin else subprocess.DEVNULL
        status = subprocess.run(
            job.argv, cwd=job.project, env=job.env, timeout=job.timeout, stdin=stdin, check=False
        ).returncode
    except subprocess.TimeoutExpired:
        status = TIMED_OUT
    await_orphans(job.linger)
    if mock.unused:
        print(f"run_client: replies never used: {list(mock.unused)}", file=sys.stderr)
    return status


def plan(argv: list[str]) -> Job:
    """Read the command line, and install the client it names."""
    split = argv.index("--") if "--" in argv else len(argv)
    extra = argv[split + 1 :]
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("client", choices=PACKAGES)
    for name in ("home", "project", "prompt", "replies"):
        parser.add_argument(name)
    parser.add_argument("--requests", default="requests.jsonl", help="log of what the model got")
    parser.add_argument("--path", action="append", default=[], help="a folder for the PATH")
    parser.add_argument("--env", action="append", default=[], metavar="K=V", help="a variable")
    parser.add_argument("--timeout", type=float, default=120)
    parser.add_argument("--linger", type=float, default=0, help="longest wait for orphans")
    args = parser.parse_args(argv[:split])

    home, project = Path(args.home).resolve(), Path(args.project).resolve()
    if home == Path.home().resolve():
        sys.exit("HOME must be a throwaway directory, not your own")
    for folder in (home, project):
        folder.mkdir(parents=True, exist_ok=True)
    programs = install(args.client)
    env, headless = wiring(args.client, args.prompt, extra)
    path = [str(programs), *map(os.path.abspath, args.path), "/run/bin", "/usr/bin", "/bin"]
    env.update(
        HOME=str(home),
        PWD=str(project),
        PATH=":".join(path),
        USER="dev",
        SHELL="/bin/bash",
        LANG="C.UTF-8",
        TERM="xterm-256color",
        TZ="UTC",
        TMPDIR="/run/tmp",
        XDG_RUNTIME_DIR="/run/tmp",
    )
    env.update(pair.split("=", 1) for pair in args.env)
    links = {name: found for name in ("node", "git") if (found := shutil.which(name))}
    if args.client in NEED_NODE:
        links["node"] = install_node()
    return Job(
        argv=[str(programs / args.client), *(extra if args.prompt == "-" else headless)],
        env=env,
        project=str(project),
        stdin=args.prompt == "-",
        replies=json.loads(Path(args.replies).read_text()),
        requests=os.path.abspath(args.requests),
        timeout=args.timeout,
        linger=args.linger,
        links=links,
    )


def main(argv: list[str]) -> int:
    if argv == ["install"]:
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(install, PACKAGES))
        install_node()
        return 0
    if argv[:1] == ["--inside"]:
        with open(int(argv[1])) as handed:
            job = Job(**json.load(handed))
        return inside(job)

    job = plan(argv)
    unshare = ["unshare", "--net", "--mount", "--pid", "--kill-child", "--mount-proc"]
    unshare += ["--map-root-user"] if os.geteuid() else []
    if subprocess.run([*unshare, "true"], check=False).returncode:
        return CANNOT_ISOLATE
    handle = os.memfd_create("job", 0)  # With no flags, it is inherited across exec.
    os.pwrite(handle, json.dumps(asdict(job)).encode(), 0)
    again = [sys.executable, "-B", os.path.abspath(__file__), "--inside", str(handle)]
    os.execvp("env", ["env", "-i", "PATH=/usr/sbin:/usr/bin:/sbin:/bin", *unshare, *again])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
