//! How often blame is right, on seeded repositories whose every line has a known writer.
//!
//! Sessions of three editors and a person take turns at a few files. They add, change, copy, move,
//! rewrite, rename and reformat, in commits that mix their work and are then rebased or squashed.

use std::collections::BTreeMap;
use std::{env, fs, mem};

use fastrand::Rng;
use serde_json::{Value, json};

use crate::sandbox::{Sandbox, succeeds};

const STEPS: usize = 30;

const WORDS: [&str; 10] =
    ["cart", "price", "order", "tax", "stock", "user", "refund", "coupon", "total", "ship"];

/// Lines that everybody writes.
const COMMON: [&str; 4] =
    ["return result", "result = None", "check(result)", "logger.debug(request.correlation_id)"];

/// One statement, however it is laid out.
#[derive(Clone)]
struct Statement {
    head: String,
    /// None but for a call. The first is a string.
    arguments: Vec<String>,
    /// The citation of the call that wrote it, unless the person did.
    writer: Option<String>,
}

type Function = Vec<Statement>;

#[derive(Clone, Default)]
struct File {
    functions: Vec<Function>,
    /// The formatter's settings: it indents by 2 or 4, has either quote, and may wrap calls.
    style: u8,
}

impl File {
    fn wraps(&self) -> bool {
        self.style & 4 != 0
    }

    /// Its lines, each with its statement.
    fn lines(&self) -> Vec<(String, Option<&Statement>)> {
        let quote = if self.style & 1 == 0 { '"' } else { '\'' };
        let (indent, mut lines) = (if self.style & 2 == 0 { "    " } else { "  " }, Vec::new());
        for function in &self.functions {
            for (at, it) in function.iter().enumerate() {
                let head = format!("{}{}", if at == 0 { "" } else { indent }, it.head);
                let mut arguments = it.arguments.clone();
                arguments.iter_mut().take(1).for_each(|it| *it = format!("{quote}{it}{quote}"));
                let text = match arguments.len() {
                    0 => head,
                    _ if self.wraps() => {
                        let gap = format!("\n{indent}{indent}");
                        format!("{head}({gap}{},\n{indent})", arguments.join(&format!(",{gap}")))
                    }
                    _ => format!("{head}({})", arguments.join(", ")),
                };
                lines.extend(text.lines().map(|line| (line.to_owned(), Some(it))));
            }
            lines.push((String::new(), None));
        }
        lines
    }

    fn text(&self) -> String {
        self.lines().iter().flat_map(|(line, _)| [line, "\n"]).collect()
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Editor {
    Claude,
    Codex,
    Gemini,
}

/// A session, in its editor's format.
struct Session {
    editor: Editor,
    id: String,
    turns: u32,
    records: Vec<Value>,
}

impl Session {
    fn next_cite(&self) -> String {
        let editor = ["claude-code", "codex", "gemini-cli"][self.editor as usize];
        format!("{editor}:{}#{}", self.id, self.turns + 1)
    }
}

struct World {
    sandbox: Sandbox,
    rng: Rng,
    seconds: i64,
    files: BTreeMap<String, File>,
    /// The session that is at work, unless it is the person.
    session: Option<Session>,
}

impl World {
    fn new(seed: u64) -> Self {
        let sandbox = Sandbox::new();
        sandbox.repository("shop", Some("https://example.com/acme/shop"));
        sandbox
            .write(".gemini/tmp/shop/.project_root", sandbox.home.join("shop").to_str().unwrap());
        let (rng, files) = (Rng::with_seed(seed), BTreeMap::new());
        let mut world = Self { sandbox, rng, seconds: 1_772_000_000, files, session: None };
        (0..3).for_each(|_| world.create());
        world.commit();
        world
    }

    fn now(&mut self) -> String {
        self.seconds += self.rng.i64(1..20);
        jiff::Timestamp::from_second(self.seconds).unwrap().to_string()
    }

    fn git(&mut self, args: &[&str]) -> String {
        let (now, mut git) = (self.now(), self.sandbox.program("git", "shop"));
        git.env("GIT_AUTHOR_DATE", &now).env("GIT_COMMITTER_DATE", &now);
        succeeds(git.args(["-c", "user.name=Dev", "-c", "user.email=dev@example.com"]).args(args))
    }

    fn commit(&mut self) -> String {
        self.git(&["add", "-A"]);
        self.git(&["commit", "--allow-empty", "-m", "Go on"])
    }

    fn name(&mut self) -> String {
        let [a, b] = [(); 2].map(|()| WORDS[self.rng.usize(..WORDS.len())]);
        format!("{a}_{b}_{}", self.rng.u32(100..1000))
    }

    fn writer(&self) -> Option<String> {
        self.session.as_ref().map(Session::next_cite)
    }

    fn function(&mut self) -> Function {
        let writer = self.writer();
        let statement = |head, arguments| Statement { head, arguments, writer: writer.clone() };
        let mut function = vec![statement(format!("def {}(request):", self.name()), Vec::new())];
        for _ in 0..self.rng.usize(1..5) {
            let head = format!("{} = {}", self.name(), self.name());
            function.push(statement(head, vec![self.name(), self.name()]));
        }
        function.push(statement(COMMON[self.rng.usize(..COMMON.len())].into(), Vec::new()));
        function
    }

    fn pick(&mut self) -> (String, File) {
        let (path, file) = self.rng.choice(&self.files).unwrap();
        (path.clone(), file.clone())
    }

    fn save(&mut self, path: &str, file: File) {
        self.sandbox.write(format!("shop/{path}"), file.text());
        self.files.insert(path.into(), file);
    }

    fn full(&self, path: &str) -> String {
        self.sandbox.home.join("shop").join(path).display().to_string()
    }

    fn prompt(&mut self) {
        let (text, now, cwd) = (format!("Work on {}.", self.name()), self.now(), self.full(""));
        let session = self.session.as_mut().unwrap();
        let uuid = format!("{}-{}", session.id, session.turns);
        session.turns += 1;
        session.records.push(match session.editor {
            Editor::Claude => json!({"type": "user", "uuid": uuid, "sessionId": session.id, "cwd": cwd, "timestamp": now, "message": {"role": "user", "content": text}}),
            Editor::Codex => json!({"timestamp": now, "type": "response_item", "payload": {"type": "message", "role": "user", "content": [{"type": "input_text", "text": text}]}}),
            Editor::Gemini => json!({"id": uuid, "timestamp": now, "type": "user", "content": text}),
        });
    }

    /// Records a call in the session, if there is one. It has a tool and an input for each editor.
    fn call(&mut self, mut forms: [(&str, Value); 3], output: &str) {
        let now = self.now();
        let Some(session) = &mut self.session else { return };
        let (name, input) = mem::take(&mut forms[session.editor as usize]);
        let id = format!("{}-{}", session.id, session.turns);
        let claude = |role: &str, block: Value| json!({"type": role, "uuid": format!("{id}-{role}"), "sessionId": session.id, "timestamp": now, "message": {"role": role, "content": [block]}});
        let codex =
            |payload: Value| json!({"timestamp": now, "type": "response_item", "payload": payload});
        let records = match session.editor {
            Editor::Claude => vec![
                claude(
                    "assistant",
                    json!({"type": "tool_use", "id": id, "name": name, "input": input}),
                ),
                claude(
                    "user",
                    json!({"type": "tool_result", "tool_use_id": id, "content": output}),
                ),
            ],
            Editor::Codex if input.is_string() => vec![
                codex(
                    json!({"type": "custom_tool_call", "call_id": id, "name": name, "input": input}),
                ),
                codex(json!({"type": "custom_tool_call_output", "call_id": id, "output": output})),
            ],
            Editor::Codex => vec![
                codex(
                    json!({"type": "function_call", "call_id": id, "name": name, "arguments": input.to_string()}),
                ),
                codex(json!({"type": "function_call_output", "call_id": id, "output": output})),
            ],
            Editor::Gemini => {
                let result =
                    json!([{"functionResponse": {"id": id, "response": {"output": output}}}]);
                let calls = json!([{"id": id, "name": name, "args": input, "result": result}]);
                vec![
                    json!({"id": id, "timestamp": now, "type": "gemini", "content": "", "toolCalls": calls}),
                ]
            }
        };
        session.turns += 2;
        session.records.extend(records);
    }

    fn shell(&mut self, line: &str, output: &str) {
        let command = json!({"command": line});
        let codex = ("exec_command", json!({"cmd": line}));
        self.call([("Bash", command.clone()), codex, ("run_shell_command", command)], output);
    }

    fn read(&mut self, path: &str) {
        let (text, input) = (self.files[path].text(), json!({"file_path": self.full(path)}));
        let numbered = (1..).zip(text.lines()).map(|(at, line)| format!("{at:6}\t{line}\n"));
        let codex = ("exec_command", json!({"cmd": format!("nl -ba {path}")}));
        self.call(
            [("Read", input.clone()), codex, ("read_file", input)],
            &numbered.collect::<String>(),
        );
    }

    fn replace(&mut self, path: &str, old: &str, new: &str, hunk: &str) {
        let input = json!({"file_path": self.full(path), "old_string": old, "new_string": new});
        let patch = format!("*** Begin Patch\n*** Update File: {path}\n@@\n{hunk}*** End Patch");
        self.call(
            [("Edit", input.clone()), ("apply_patch", patch.into()), ("replace", input)],
            "Done.",
        );
    }

    /// Changes a file by one edit, which has up to two lines of context on either side.
    fn edit(&mut self, path: &str, file: File, within_line: Option<(&str, &str)>) {
        let (old, new) = (self.files[path].text(), file.text());
        let (old, new) = (Vec::from_iter(old.lines()), Vec::from_iter(new.lines()));
        let head = old.iter().zip(&new).take_while(|(a, b)| a == b).count();
        let tails = old[head..].iter().rev().zip(new[head..].iter().rev());
        let (tail, context) = (tails.take_while(|(a, b)| a == b).count(), self.rng.usize(1..3));
        let before = &old[head.saturating_sub(context)..head];
        let after = &old[old.len() - tail..][..context.min(tail)];
        let (old, new) = (&old[head..old.len() - tail], &new[head..new.len() - tail]);
        let signed = [(' ', before), ('-', old), ('+', new), (' ', after)];
        let hunk = signed
            .iter()
            .flat_map(|(sign, lines)| lines.iter().map(move |it| format!("{sign}{it}\n")));
        let whole = [old, new].map(|lines| [before, lines, after].concat().join("\n"));
        let (old, new) = within_line.unwrap_or((&whole[0], &whole[1]));
        self.replace(path, old, new, &hunk.collect::<String>());
        self.save(path, file);
    }

    fn write(&mut self, path: &str, file: File) {
        let text = file.text();
        if self.rng.u8(..3) == 0 {
            self.shell(&format!("cat > {path} <<'EOF'\n{text}EOF\nmake"), "");
        } else {
            let input = json!({"file_path": self.full(path), "content": text});
            let added = text.lines().flat_map(|line| ["+", line, "\n"]).collect::<String>();
            let patch = format!("*** Begin Patch\n*** Add File: {path}\n{added}*** End Patch");
            self.call(
                [("Write", input.clone()), ("apply_patch", patch.into()), ("write_file", input)],
                "Done.",
            );
        }
        self.save(path, file);
    }

    fn create(&mut self) {
        let (path, functions) =
            (format!("src/{}.py", self.name()), vec![self.function(), self.function()]);
        self.write(&path, File { functions, style: 0 });
    }

    /// One piece of work, by the session or the person.
    fn work(&mut self) {
        let (path, mut file) = self.pick();
        let (at, is_person) = (self.rng.usize(..file.functions.len()), self.session.is_none());
        match self.rng.u8(..12) {
            0 => self.create(),
            1 => {
                self.read(&path);
                file.functions.insert(at, self.function());
                self.write(&path, file);
            }
            2 => {
                let added = File { functions: vec![self.function()], style: file.style };
                self.shell(
                    &format!("cd src && cat <<EOF >> {}\n{}EOF", &path[4..], added.text()),
                    "",
                );
                file.functions.extend(added.functions);
                self.save(&path, file);
            }
            3 | 4 if !file.wraps() => {
                let (statement, new) = (&mut file.functions[at][1], self.name());
                let old = mem::replace(&mut statement.arguments[1], new.clone());
                statement.writer = self.writer();
                let within_line = self.rng.bool().then_some((&*old, &*new));
                self.edit(&path, file, within_line);
            }
            5 if file.functions.len() > 1 => {
                let function = file.functions.remove(at);
                self.read(&path);
                self.edit(&path, file, None);
                let (path, mut file) = self.pick();
                file.functions.insert(self.rng.usize(..=file.functions.len()), function);
                self.edit(&path, file, None);
            }
            6 => {
                let renamed = format!("src/{}.py", self.name());
                self.shell(&format!("mv {path} {renamed}"), "");
                fs::remove_file(self.full(&path)).unwrap();
                self.files.remove(&path);
                self.save(&renamed, file);
            }
            7 => {
                file.style = self.rng.u8(..8);
                self.shell(&format!("format {path}"), "");
                self.save(&path, file);
            }
            8 if is_person => {
                let copied = Statement { writer: None, ..file.functions[at][1].clone() };
                let ((path, mut file), mut function) = (self.pick(), self.function());
                function.insert(2, copied);
                file.functions.push(function);
                self.save(&path, file);
            }
            8 => self.read(&path),
            _ => {
                file.functions.insert(at, self.function());
                self.edit(&path, file, None);
            }
        }
    }

    fn step(&mut self) {
        if self.rng.u8(..5) < 2 {
            self.work();
            self.work();
        } else {
            self.hold_session();
        }
        if self.rng.u8(..5) < 3 {
            self.commit();
        }
    }

    fn hold_session(&mut self) {
        let editor = [Editor::Claude, Editor::Codex, Editor::Gemini][self.rng.usize(..3)];
        let (id, now) = (format!("00000000-0000-4000-8000-{:012x}", self.rng.u32(..)), self.now());
        let records = match editor {
            Editor::Claude => vec![],
            Editor::Codex => vec![
                json!({"timestamp": now, "type": "session_meta", "payload": {"id": id, "cwd": self.full("")}}),
            ],
            Editor::Gemini => vec![json!({"sessionId": id, "startTime": now})],
        };
        self.session = Some(Session { editor, id, turns: 0, records });
        for _ in 0..2 {
            self.prompt();
            self.work();
        }
        if self.rng.u8(..3) == 0 {
            let printed = self.commit();
            self.shell("git add -A && git commit -m 'Go on'", &printed);
        }
        let Session { id, records, .. } = self.session.take().unwrap();
        let path = match editor {
            Editor::Claude => format!(".claude/projects/shop/{id}.jsonl"),
            Editor::Codex => {
                format!(".codex/sessions/2026/02/25/rollout-2026-02-25T06-00-00-{id}.jsonl")
            }
            Editor::Gemini => format!(".gemini/tmp/shop/chats/session-{id}.jsonl"),
        };
        self.sandbox.write(path, records.iter().map(|it| format!("{it}\n")).collect::<String>());
    }

    /// Some steps on a branch, which is then rebased or squashed onto a main that has gone on.
    fn branch(&mut self) {
        self.commit();
        self.git(&["checkout", "-qB", "topic"]);
        (0..3).for_each(|_| self.step());
        self.commit();
        self.git(&["checkout", "-q", "main"]);
        let notes = format!("shop/{}.txt", self.name());
        self.sandbox.write(notes, "Notes\n");
        self.commit();
        if self.rng.bool() {
            self.git(&["merge", "--squash", "topic"]);
            self.commit();
        } else {
            self.git(&["rebase", "main", "topic"]);
            self.git(&["checkout", "-qB", "main"]);
        }
    }
}

/// How many lines there were of a kind, and those among them that blame got wrong.
#[derive(Default)]
struct Tally {
    lines: usize,
    wrong: Vec<String>,
}

impl Tally {
    fn percent_wrong(&self) -> f64 {
        self.wrong.len() as f64 * 100.0 / self.lines as f64
    }
}

fn measure(seed: u64, agents: &mut Tally, others: &mut Tally) {
    let mut world = World::new(seed);
    for step in 0..STEPS {
        if step % 6 == 3 { world.branch() } else { world.step() }
    }
    world.hold_session();
    world.sandbox.run(&["ingest"]);
    for (path, file) in &world.files {
        let blame = world.sandbox.json_in("shop", &["blame", path]);
        for (number, (line, statement)) in (1_u64..).zip(file.lines()) {
            let mut runs = blame["runs"].as_array().unwrap().iter();
            let cite =
                runs.find(|run| run["last"].as_u64() >= Some(number)).unwrap()["cite"].as_str();
            // A line is distinctive if it has one of the numbered names.
            let (tally, writer) = match statement.map(|it| it.writer.as_deref()) {
                Some(None) => (&mut *others, None),
                Some(writer) if line.contains(|c: char| c.is_ascii_digit()) => {
                    (&mut *agents, writer)
                }
                _ => continue,
            };
            tally.lines += 1;
            if cite != writer {
                tally
                    .wrong
                    .push(format!("{seed} {path}:{number} {line}: {cite:?}, not {writer:?}"));
            }
        }
    }
}

/// `KEEPWELL_TEST_SEEDS=100-139` measures others than the usual seeds.
#[test]
fn agents_lines_are_traced_to_their_turn_and_no_others_are_claimed() {
    let seeds = env::var("KEEPWELL_TEST_SEEDS").unwrap_or("1-4".into());
    let (first, last) = seeds.split_once('-').unwrap();
    let (mut agents, mut others) = Default::default();
    for seed in first.parse().unwrap()..=last.parse().unwrap() {
        measure(seed, &mut agents, &mut others);
    }
    let (missed, claimed) = (agents.percent_wrong(), others.percent_wrong());
    let figures = format!(
        "{}\n{:.2}% of agents' {} distinctive lines traced; {claimed:.2}% of {} others claimed",
        [agents.wrong, others.wrong].concat().join("\n"),
        100.0 - missed,
        agents.lines,
        others.lines
    );
    #[expect(clippy::print_stdout, reason = "with --nocapture, this is the measurement")]
    {
        println!("{figures}");
    }
    assert!(missed <= 5.0 && claimed < 1.0);
}
