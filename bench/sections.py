"""What is measured, and the target that each figure is held to."""

import json
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import blamed
from crowd import load
from dashboard import page_times
from growth import turn_times
from lab import LARGE, MB, SMALL, Cache, Failure, Home, Lab, all_ended, idle, median
from make_corpus import START, TOPIC_WORDS, Text
from servers import Meter, install_servers, server
from turns import turn_cost

RUNS = 21


@dataclass(frozen=True)
class Row:
    measure: str
    keepwell: str
    beside: str = ""
    target: str = ""
    reached: bool | None = None

    def markdown(self) -> str:
        verdict = {True: "yes", False: "**no**", None: ""}[self.reached]
        return f"| {self.measure} | {self.keepwell} | {self.beside} | {self.target} | {verdict} |"


def duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.1f} ms"


def timed(measure: str, seconds: float, limit: float) -> Row:
    return Row(measure, duration(seconds), "", f"{limit * 1000:g} ms", seconds <= limit)


def sized(measure: str, size: int, megabytes: int) -> Row:
    return Row(measure, f"{size / MB:.0f} MB", "", f"{megabytes} MB", size <= megabytes * MB)


def ratio(measure: str, ours: float, peer: str, theirs: float, limit: float) -> Row:
    figure = f"{duration(ours)}, ratio {ours / theirs:.3f}"
    return Row(measure, figure, f"{peer} {duration(theirs)}", f"{limit:g}", ours <= theirs * limit)


def phrases(words: int) -> list[str]:
    """Queries of the corpus's commonest words, which have the longest posting lists."""
    rng = random.Random(words)
    return [" ".join(rng.sample(TOPIC_WORDS, words)) for _ in range(RUNS)]


def searches(home: Home, label: str, limit: float) -> Iterator[Row]:
    """Searches with snippets beside ripgrep, and the planted needles."""
    needles = home.truth["needles"]
    rare = [needle["term"] for needle in needles[:RUNS]]
    for name, queries in (("a rare word", rare), ("ten words", phrases(10))):
        ours = median(home.keepwell("search", query, "--all-projects") for query in queries)
        theirs = median(home.run(["rg", "-lF", query, home.transcripts]) for query in queries)
        yield ratio(f"Search for {name}{label}", ours, "`rg -lF`", theirs, limit)

    found = 0
    for needle in needles:
        printed = home.keepwell("search", needle["phrase"], "--all-projects", "--json").output
        best = [result["id"] for result in json.loads(printed)["results"][:1]]
        found += best == [f"claude-code:{needle['session_id']}"]
    figure = f"{found} of {len(needles)}"
    yield Row(f"Needles ranked first{label}", figure, "", "all", found == len(needles))


def load_memories(home: Home, count: int) -> Row:
    """Import made-up memories into the home's repository, as another tool's export."""
    rng = random.Random(count)
    text = Text(rng)
    paths = [f"src/{word}.rs" for word in TOPIC_WORDS]
    export = home.path / "memories.jsonl"
    with export.open("w") as out:
        for number in range(count):
            body = text.prose(8 + text.size(16, 0.6, 200), paths)
            row = {
                "id": f"note-{number}",
                "sessionId": "manual",
                "project": str(home.repository),
                "kind": rng.choice(["decision", "pattern", "bugfix", "context", "preference"]),
                "title": body[:40],
                "body": body,
                "files": rng.sample(paths, rng.choice([0, 0, 1])),
                "tags": [],
                "createdAt": (START + number * 150) * 1000,
            }
            print(json.dumps(row), file=out)
    run = home.keepwell("import", export, "--yes", "--json", cwd=home.repository)
    if (added := json.loads(run.output)["added"]["memories"]) != count:
        raise Failure(f"{added} of {count} memories were imported")
    return Row(f"Import of {count:,} memories", f"{duration(run.wall)}, {run.peak / MB:.0f} MB")


def ingest(lab: Lab) -> Iterator[Row]:
    peer = Home(lab, lab.cache.corpus())
    peer.env["AGENTSVIEW_NO_DAEMON"] = "1"
    theirs = peer.run([lab.cache.agentsview(), "sync"])
    home, ours = lab.ingested()
    yield ratio("First ingest, CPU", ours.cpu, "`agentsview sync`", theirs.cpu, 1 / 4)
    yield ratio("First ingest, elapsed", ours.wall, "`agentsview sync`", theirs.wall, 0.15)
    yield sized("Peak memory", ours.peak, 300)
    source = home.truth["bytes"]
    share, peer_share = home.size(".keepwell") / source, peer.size(".agentsview") / source
    beside = f"agentsview {peer_share:.0%}, without the source"
    yield Row("Store with indexes, of the source", f"{share:.1%}", beside, "55%", share <= 0.55)
    again = median(home.keepwell("ingest") for _ in range(RUNS))
    yield timed("Ingest with nothing new", again, 0.030)


def search(lab: Lab) -> Iterator[Row]:
    yield from searches(lab.ingested()[0], "", 1)


def models(lab: Lab) -> Iterator[Row]:
    (home, run), (_, plain) = lab.ingested(models=True), lab.ingested()
    yield ratio("First ingest, CPU", run.cpu, "without models", plain.cpu, 1.25)
    yield sized("Peak memory", run.peak, 300)
    share = home.size(".keepwell") / home.truth["bytes"]
    yield Row("Store with vectors, of the source", f"{share:.1%}", "", "55%", share <= 0.55)
    yield from searches(home, "", 0.7)
    deep = (home.keepwell("search", query, "--all-projects", "--deep") for query in phrases(10)[:6])
    yield timed("`search --deep`", median(deep), 1.5)


def large(lab: Lab) -> Iterator[Row]:
    home, run = lab.ingested(LARGE, models=True)
    yield Row("First ingest", f"{duration(run.wall)}, {duration(run.cpu)} of CPU")
    yield sized("Peak memory", run.peak, 400)
    yield from searches(home, "", 0.15)


def stats(lab: Lab) -> Iterator[Row]:
    peer = Home(lab, lab.cache.corpus())
    daily = [str(lab.cache.ccusage()), "claude", "daily", "--offline"]
    theirs = median(peer.run(daily) for _ in range(6))
    home, _ = lab.ingested()
    ours = median(home.keepwell("stats", "--by", "day") for _ in range(RUNS))
    yield ratio("`stats --by day`", ours, "`ccusage claude daily`", theirs, 1 / 20)

    names = {
        "input": "input_tokens",
        "output": "output_tokens",
        "cache_read": "cache_read_input_tokens",
        "cache_write": "cache_creation_input_tokens",
    }
    counted = json.loads(home.keepwell("stats", "--by", "day", "--json").output)["tokens"]
    truth = home.truth["tokens"]
    agrees = all(counted[name] == truth[theirs] for name, theirs in names.items())
    total = sum(counted[name] for name in names)
    yield Row("Tokens counted", f"{total:,}", f"truth {sum(truth.values()):,}", "equal", agrees)


def watcher(lab: Lab) -> Iterator[Row]:
    with lab.ingested()[0].started("ingest", "--watch") as child:
        resident, cpu = idle(child, 20)
    yield sized("Idle watcher, resident", resident, 30)
    yield timed("Idle watcher, CPU in 20 s", cpu, 0.010)  # One tick of the kernel's count.


def memories(lab: Lab) -> Iterator[Row]:
    for label, with_models in (("", False), (", with models", True)):
        home = Home(lab, models=with_models)
        loaded = load_memories(home, 100_000)
        yield Row(loaded.measure + label, loaded.keepwell)
        for command, words in (("remember", 12), ("search", 4)):
            runs = (home.keepwell(command, text, cwd=home.repository) for text in phrases(words))
            yield timed(f"`{command}`{label}", median(runs), 0.050)
    # Each differs from those before it in one word, so the model reads all that a save allows.
    places = "shelf desk wall floor roof porch stairs bench cart ledge sill rack".split()
    texts = [f"The spare key is left on the {place} by the night shift" for place in places]
    saves = [home.keepwell("remember", text, cwd=home.repository) for text in texts]
    yield timed("`remember`, judged by the entailment model", median(iter(saves[5:])), 0.300)


def hook(home: Home, event: str, cwd: str, name: str, fields: list[dict[str, object]]) -> float:
    """The median time of a hook, each call being the first of a new session."""
    common = {"cwd": cwd, "hook_event_name": name, "transcript_path": f"{home.path}/new.jsonl"}
    inputs = (
        json.dumps({**common, "session_id": f"{event}-{cwd}-{number}", **own})
        for number, own in enumerate(fields)
    )
    runs = [home.keepwell("hook", event, "--client", "claude-code", stdin=text) for text in inputs]
    # A hook exits with 0 whatever happens, so only its output shows that it worked.
    if event == "session-start" and "additionalContext" not in runs[-1].output:
        raise Failure("the session-start hook gave no briefing")
    return median(iter(runs))


def hooks(lab: Lab) -> Iterator[Row]:
    home = Home(lab, lab.cache.corpus(), models=True)
    home.keepwell("ingest")
    yield load_memories(home, 10_000)
    shop = str(home.repository)
    busiest = max(home.transcripts.iterdir(), key=lambda folder: len(list(folder.iterdir())))
    with next(busiest.iterdir()).open() as transcript:
        archived = json.loads(transcript.readline())["cwd"]

    starts: list[dict[str, object]] = [{"source": "startup"}] * RUNS
    prompts: list[dict[str, object]] = [{"prompt": prompt} for prompt in phrases(12)]
    commands: list[dict[str, object]] = [
        {"tool_name": "Bash", "tool_input": {"command": f"npm install {words}"}}
        for words in phrases(2)
    ]
    for label, cwd in (("with the memories", shop), ("with most sessions", archived)):
        for event, name, fields, limit in (
            ("session-start", "SessionStart", starts, 0.015),
            ("pre-tool", "PreToolUse", commands, 0.012),
            ("prompt", "UserPromptSubmit", prompts, 0.035),
        ):
            seconds = hook(home, event, cwd, name, fields)
            yield timed(f"`{event}`, in the project {label}", seconds, limit)

    yield sized("Idle MCP server after a `recall`, resident", idle_server(home), 40)
    ended = all_ended()
    yield Row("Processes left behind", "none" if ended else "some", "", "none", ended)


def turns(lab: Lab) -> Iterator[Row]:
    (hook, whole), (large_hook, large_whole) = turn_times(lab, (2_000, 20_000), RUNS)
    yield timed("Archiving a turn, with 2,000 sessions", hook, 0.050)
    yield ratio("The same with 20,000", large_hook, "with 2,000", hook, 1.3)
    yield ratio("The same until the worker has ended", large_whole, "with 2,000", whole, 1.3)


def briefing(lab: Lab) -> Iterator[Row]:
    times = []
    for count in (10_000, 100_000):
        home = Home(lab)
        load_memories(home, count)
        starts: list[dict[str, object]] = [{"source": "startup"}] * RUNS
        times.append(hook(home, "session-start", str(home.repository), "SessionStart", starts))
    yield ratio("A briefing, with 100,000 memories", times[1], "with 10,000", times[0], 2)


def tending(lab: Lab, sizes: tuple[int, int] = (10_000, 100_000)) -> Iterator[Row]:
    """Review and reflect. Each store has the same planted conflicts, so that the page is full."""
    pages, reflections = [], []
    for count in sizes:
        home = Home(lab)
        load_memories(home, count)
        for word in TOPIC_WORDS[:50]:
            for port in (80, 90):
                text = f"The {word}d daemon listens on port {port}"
                home.keepwell("remember", text, "--entity", f"{word}d", cwd=home.repository)
        review = ("memory", "review", "--json", "--limit", "50")
        runs = [home.keepwell(*review, cwd=home.repository) for _ in range(RUNS)]
        page = json.loads(runs[-1].output)
        if len(page["results"]) < 50:
            raise Failure("the page of review is not full")
        pages.append(median(iter(runs)))
        waiting = f"{page['meta']['total']:,} concerns"
        yield Row(f"A page of review, with {count:,} memories", duration(pages[-1]), waiting)
        reflections.append(home.keepwell("reflect", "--json", cwd=home.repository))
    few, many = (f"{count:,}" for count in sizes)
    yield ratio(f"A page of review, with {many}", pages[1], f"with {few}", pages[0], 2)
    for size, run in zip((few, many), reflections, strict=True):
        row = sized(f"`reflect` on {size} memories, peak memory", run.peak, 150)
        yield replace(row, beside=f"in {duration(run.wall)}")


def real(lab: Lab) -> Iterator[Row]:
    peer, home = Home(lab, lab.cache.real_sessions()), Home(lab, lab.cache.real_sessions(), True)
    peer.env["AGENTSVIEW_NO_DAEMON"] = "1"
    theirs, ours = peer.run([lab.cache.agentsview(), "sync"]), home.keepwell("ingest")
    yield ratio("First ingest, CPU", ours.cpu, "`agentsview sync`", theirs.cpu, 1 / 4)
    yield ratio("First ingest, elapsed", ours.wall, "`agentsview sync`", theirs.wall, 0.15)
    questions, folders = home.truth["questions"][:RUNS], [home.transcripts, home.path / ".codex"]
    searched = median(home.keepwell("search", it, "--all-projects") for it in questions)
    scanned = median(home.run(["rg", "-lF", it, *folders]) for it in questions)
    yield Row("Search for a question", duration(searched), f"`rg -lF` {duration(scanned)}")


def idle_server(home: Home) -> int:
    hello = {
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": {"name": "bench", "version": "1"},
    }
    recall = {"name": "recall", "arguments": {"query": phrases(4)[0]}}
    messages: list[dict[str, object]] = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": recall},
    ]
    with home.started("mcp", cwd=home.repository) as server:
        assert server.stdin and server.stdout
        for message in messages:
            print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)
            if "id" in message and '"result"' not in server.stdout.readline():
                raise Failure(f"the MCP server did not answer `{message['method']}`")
        resident, _ = idle(server, 1)
        server.stdin.close()
        server.wait(10)
    return resident


def dashboard(lab: Lab) -> Iterator[Row]:
    home, _ = lab.ingested(LARGE, models=True)
    load_memories(home, 10_000)
    for name, first, usual in page_times(home):
        yield replace(timed(name, usual, 0.200), beside=f"the first time {duration(first)}")


def crowd(lab: Lab) -> Iterator[Row]:
    (home, _), seconds = lab.ingested(LARGE, models=True), 30
    tally, lost = load(home, 32, seconds, phrases(3))
    for name, times in (("Searches", sorted(tally.searches)), ("Saves", sorted(tally.saves))):
        if not times:
            raise Failure(f"no call succeeded: {tally.errors[:1]}")
        middle, slow = (duration(times[len(times) * rank // 100]) for rank in (50, 99))
        rate, is_quick = len(times) / seconds, times[len(times) * 99 // 100] <= 0.3
        figure = f"{rate:.0f} a second; median {middle}, 99% in {slow}"
        yield Row(name, figure, "", "75 a second, 99% in 300 ms", rate >= 75 and is_quick)
    yield Row("Errors", str(len(tally.errors)), "".join(tally.errors[:1]), "0", not tally.errors)
    yield Row("Saves lost", f"{lost} of {len(tally.saved)}", "", "0", lost == 0)


def sync_with(lab: Lab, kind: str, megabytes: int, count: int) -> Iterator[Row]:
    """The whole life of one home with one server, from the first push on."""
    home = Home(lab, lab.cache.corpus(megabytes))
    ingested = home.keepwell("ingest")
    home.env["KEEPWELL_SYNC_MANUAL"] = "true"
    home.is_alone = False
    with server(kind) as database:
        empty = database.size()
        home.keepwell("use", database.url, "--yes")
        push = home.keepwell("sync", "--json")
        theirs, ours = (home.keepwell("stats", "--json", *where) for where in (["--remote"], []))
        if json.loads(theirs.output)["tokens"] != json.loads(ours.output)["tokens"]:
            raise Failure(f"{kind} does not add up to what was pushed")
        name = f"{kind}: first push"
        if kind == "mongodb":
            yield Row(name, duration(push.wall), f"ingest {duration(ingested.wall)}")
        else:
            yield ratio(name, push.wall, "ingest", ingested.wall, 3)
        yield sized(f"{name}, peak memory", push.peak, 300)
        yield Row(f"{name}, on disk with its logs", f"{(database.size() - empty) / MB:.0f} MB")

        load_memories(home, count)
        push = home.keepwell("sync", "--json")
        if json.loads(push.output)["sent"]["revisions"] < count:
            raise Failure(f"not all memories were sent to {kind}")
        figure = f"{duration(push.wall)}, {push.peak / MB:.0f} MB"
        yield Row(f"{kind}: push of {count:,} memories", figure)

        meter = Meter(database.url)
        home.keepwell("sync", meter.url)  # Another URL is another remote, and is read through.
        meter.bytes = meter.round_trips = 0
        idle_sync = home.keepwell("sync", meter.url, "--json")
        done = json.loads(idle_sync.output)
        if any([*done["sent"].values(), *done["received"].values()]):
            raise Failure(f"a sync with {kind} still had something to do")
        name, trips, size = f"{kind}: nothing to sync", meter.round_trips, meter.bytes
        yield Row(f"{name}, round trips", str(trips), "", "10", trips <= 10)
        yield Row(f"{name}, both ways", f"{size / 1000:.0f} KB", "", "100 KB", size <= 100_000)
        yield Row(name, duration(median(home.keepwell("sync") for _ in range(6))))

        rare = [needle["term"] for needle in home.truth["needles"][:6]]
        for name, queries in (("a rare word", rare), ("four common words", phrases(4)[:6])):
            runs = (home.keepwell("search", query, "--remote", "-A") for query in queries)
            yield timed(f"{kind}: `search --remote` for {name}", median(runs), 1)
        for by in ("member", "day"):
            runs = (home.keepwell("stats", "--remote", "--by", by) for _ in range(6))
            yield timed(f"{kind}: `stats --remote --by {by}`", median(runs), 1)
    all_ended()


def sync(lab: Lab) -> Iterator[Row]:
    for kind in ("postgres", "clickhouse", "mongodb"):
        yield from sync_with(lab, kind, SMALL, 100_000)


def blame(lab: Lab, megabytes: int = LARGE) -> Iterator[Row]:
    home, _ = lab.ingested(megabytes, models=True)
    it = blamed.build(home)
    lines = random.Random(0).choices(it.lines, k=RUNS)
    runs = [home.keepwell("blame", f"{it.file}:{n}", "--json", cwd=it.checkout) for n in lines]
    if not all(json.loads(run.output)["results"] for run in runs):
        raise Failure("a line that a session wrote was not traced")
    ours = median(iter(runs))
    gits = (home.run(["git", "blame", f"-L{n},{n}", it.file], cwd=it.checkout) for n in lines)
    theirs = median(gits)
    yield Row(
        f"A line of the most edited file: {it.edits:,} edits, {len(it.lines)} commits",
        duration(ours),
        f"`git blame -L` {duration(theirs)}",
        "twice that and 100 ms",
        ours <= 2 * theirs + 0.1,
    )
    for name, args in (("That whole file", [it.file]), ("A commit", ["--commit", "HEAD"])):
        times = (home.keepwell("blame", *args, cwd=it.checkout) for _ in range(6))
        yield Row(name, duration(median(times)))


def sync_turn(lab: Lab) -> Iterator[Row]:
    small, big = turn_cost(lab, MB // 20), turn_cost(lab, 50 * MB)
    yield ratio("Sending a turn of a 50 MB session", big.sending, "of 50 KB", small.sending, 1.5)
    yield ratio("Fetching it on another machine", big.fetching, "of 50 KB", small.fetching, 1.5)


def folder(lab: Lab) -> Iterator[Row]:
    """The first push to a folder, a sync with nothing new, and a second machine's first pull."""
    home = Home(lab, lab.cache.corpus())
    ingested = home.keepwell("ingest")
    home.env["KEEPWELL_SYNC_MANUAL"] = "true"
    url = f"folder:{home.path / 'carried'}"
    key = json.loads(home.keepwell("use", url, "--yes", "--json").output)["key"]
    push = home.keepwell("sync")
    yield ratio("First push", push.wall, "ingest", ingested.wall, 0.5)
    yield ratio("The same, CPU", push.cpu, "ingest", ingested.cpu, 0.5)
    yield sized("Its peak memory", push.peak, 300)
    size = home.size("carried")
    share = size / home.size(".claude/projects")
    figure = f"{size / MB:.0f} MB, {share:.1%}"
    yield Row("The folder, of the source", figure, "", "30%", share <= 0.3)
    yield Row("Kept of it in the home", f"{home.size('.keepwell/folders') / MB:.1f} MB")
    yield Row("Nothing to sync", duration(median(home.keepwell("sync") for _ in range(6))))

    second = Home(lab)
    second.env |= {"KEEPWELL_SYNC_MANUAL": "true", "KEEPWELL_SYNC_KEY": key}
    second.keepwell("use", url, "--yes")
    pull = second.keepwell("sync", "--archive")
    theirs, ours = (json.loads(it.keepwell("stats", "--json").output) for it in (second, home))
    if theirs["tokens"] != ours["tokens"]:
        raise Failure("the second machine does not add up to what was pushed")
    figure = f"{duration(pull.wall)}, {pull.peak / MB:.0f} MB"
    yield Row("`sync --archive` on a new machine", figure)


@dataclass(frozen=True)
class Section:
    title: str
    measure: Callable[[Lab], Iterator[Row]]
    # What must be in the cache before the network goes away.
    needs: list[Callable[[Cache], object]]


OF_LARGE: list[Callable[[Cache], object]] = [Cache.large_corpus, Cache.fetch_models]

SECTIONS = {
    "ingest": Section("Ingest of 300 MB", ingest, [Cache.corpus, Cache.agentsview]),
    "search": Section("Keyword search of 300 MB", search, [Cache.corpus]),
    "models": Section("300 MB with models", models, [Cache.corpus, Cache.fetch_models]),
    "stats": Section("Usage over 300 MB", stats, [Cache.corpus, Cache.ccusage]),
    "real": Section(
        "Real sessions, with models",
        real,
        [Cache.real_sessions, Cache.agentsview, Cache.fetch_models],
    ),
    "turns": Section("One more turn", turns, []),
    "briefing": Section("Briefings", briefing, []),
    "tending": Section("Review and reflect", tending, []),
    "watcher": Section("Watching 300 MB", watcher, [Cache.corpus]),
    "memories": Section("100,000 memories", memories, [Cache.fetch_models]),
    "hooks": Section(
        "Hooks and MCP: 300 MB, 10,000 memories, models", hooks, [Cache.corpus, Cache.fetch_models]
    ),
    # These four share a home, and the later ones add to it.
    "large": Section("3 GB, with models", large, OF_LARGE),
    "blame": Section("Blame: 3 GB", blame, OF_LARGE),
    "dashboard": Section("Pages: 3 GB, 10,000 memories", dashboard, OF_LARGE),
    "server": Section("32 clients for 30 s: 3 GB", crowd, OF_LARGE),
    "sync": Section("Sync of 300 MB and 100,000 memories", sync, [Cache.corpus, install_servers]),
    "sync-turn": Section("Sync of one turn, through a SQLite file", sync_turn, []),
    "folder": Section("300 MB through a folder", folder, [Cache.corpus]),
}
