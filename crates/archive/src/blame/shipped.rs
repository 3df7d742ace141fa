//! The commits that a session made and the pull requests that it opened, as its tools told of them.
//!
//! What a command only showed, as `git log` and `gh pr view` do, is not the session's.

use keepwell_findings::shell::{Invocation, actions, command_line};
use keepwell_model::{Citation, Message};
use keepwell_store::{Session, ToolCall};
use keepwell_workspace::printable;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::history::SHORT_HASH;
use super::shell::{Script, words};
use super::text::unnumbered;
use crate::{Archive, Result};

/// Tools that are called often, and neither write nor report on a command.
pub(super) const READING_TOOLS: &[&str] = &["read_file", "view", "grep", "glob"];

/// Parts of the names of tools that wait for a command's output, or commit or open without a shell.
const REPORTING_TOOLS: &[&str] =
    &["stdin", "output", "read_bash", "git_commit", "create_pull_request", "create_merge_request"];

/// Programs that may commit or open a pull request, themselves or by running a script.
const PROGRAMS: &[&str] = &["git", "gh", "glab", "hub", "sh", "bash", "zsh"];

/// Parts of the names of scripts and targets that may.
const SCRIPTS: &[&str] = &[".sh", "commit", "release", "ship"];

/// How many of the latest calls that may have opened a pull request are taken to be running still.
const MAX_RUNNING: usize = 8;

/// What a session, without its subagents, committed and opened.
#[derive(Debug, Clone, Default, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Shipped {
    /// Its commits, in order.
    pub commits: Vec<MadeCommit>,
    /// Its pull requests, in order.
    pub pull_requests: Vec<OpenedPullRequest>,
}

/// A commit that a session made.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct MadeCommit {
    /// The call that made it.
    pub cite: Citation,
    /// Its hash as it was printed, if it was. A rebase has perhaps changed it since.
    pub hash: Option<String>,
    /// Its branch, if that was printed.
    pub branch: Option<String>,
    /// The first line of its message.
    pub subject: String,
}

/// A pull request or merge request that a session opened.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct OpenedPullRequest {
    /// The call that opened it.
    pub cite: Citation,
    /// Its number.
    pub number: u32,
    /// Its address, which begins with `http`.
    pub url: String,
}

impl Archive<'_> {
    /// The commits that a session made, and the pull requests that it opened.
    pub fn shipped(&self, session: &Session) -> Result<Shipped> {
        let mut all = Shipped::default();
        self.store.tool_calls(self.access).each(session.num, 0, READING_TOOLS, |call| {
            let Shipped { commits, pull_requests } = self.shipped_by(session, &call)?;
            for commit in commits {
                // It may be printed by a later call that waits, or again in a later epoch.
                all.commits.retain(|earlier| match &earlier.hash {
                    Some(_) => earlier.hash != commit.hash,
                    None => earlier.subject != commit.subject,
                });
                all.commits.push(commit);
            }
            for opened in pull_requests {
                all.pull_requests.retain(|earlier| earlier.url != opened.url);
                all.pull_requests.push(opened);
            }
            Ok::<_, crate::Error>(())
        })?;
        Ok(all)
    }

    /// What one call of a session shipped.
    pub(super) fn shipped_by(&self, session: &Session, call: &ToolCall) -> Result<Shipped> {
        let Some(intent) = Intent::of(&call.message) else { return Ok(Shipped::default()) };
        let output = self.output_of(call)?;
        let read =
            |output| intent.read(&printable(output), call.failed, &session.id.cite(call.turn));
        let mut shipped = output.as_deref().map(read).unwrap_or_default();
        if let Some(job) = &intent.job
            && !shipped.pull_requests.is_empty()
            && !self.job_opens(job, call)?
        {
            shipped.pull_requests.clear();
        }
        Ok(shipped)
    }

    /// Whether the command in the background, whose output `reader` got, was to open a pull request.
    fn job_opens(&self, job: &str, reader: &ToolCall) -> Result<bool> {
        let calls = self.store.tool_calls(self.access);
        // Both `pr create` and `mr create` have this text.
        for call in calls.naming("r create", reader.session, reader.turn, MAX_RUNNING)? {
            let Some(Intent { opens: true, job: None, .. }) = Intent::of(&call.message) else {
                continue;
            };
            let output = self.output_of(&call)?.unwrap_or_default();
            let mut words = output.split(|c: char| !c.is_alphanumeric() && !"_-".contains(c));
            if words.any(|word| word == job) || job_of(&call.message).as_deref() == Some(job) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// What a call was answered, if it has been.
    pub(super) fn output_of(&self, call: &ToolCall) -> Result<Option<String>> {
        let result =
            call.result.map(|turn| self.store.messages(self.access).get(call.session, turn));
        Ok(result.transpose()?.flatten().map(|turn| turn.message.text))
    }
}

/// What a call whose output is worth reading set out to do.
#[derive(Debug, Default)]
struct Intent {
    /// The subject that it gives to `git commit`.
    subject: Option<String>,
    /// Whether an address in its output is that of a pull request which it opened.
    opens: bool,
    /// The id of the command in the background whose output it reads.
    job: Option<String>,
    /// Whether each line of its output has a number before it.
    is_numbered: bool,
}

impl Intent {
    fn of(call: &Message) -> Option<Self> {
        let Some(line) = call.arguments().as_ref().and_then(command_line) else {
            let tool = call.tool_name()?.to_lowercase();
            // Claude Code reads the output of a command in the background from a file.
            let is_numbered = tool == "read" && call.text.contains(r#".output""#);
            let reports = is_numbered || REPORTING_TOOLS.iter().any(|part| tool.contains(part));
            let creates = tool.contains("create_");
            return reports.then(|| {
                let job = job_of(call).filter(|_| !creates);
                Self { subject: None, opens: creates || job.is_some(), job, is_numbered }
            });
        };
        let script = Script::parse(&line);
        let actions: Vec<_> = script.commands.iter().flat_map(|line| actions(line)).collect();
        let any = |is: &dyn Fn(&[&str]) -> bool| actions.iter().any(|it| is(&it.words));
        let may_ship =
            |word: &&str| PROGRAMS.contains(word) || SCRIPTS.iter().any(|part| word.contains(part));
        let commits = |Invocation { words }: &Invocation<'_>| {
            words.contains(&"git") && words.contains(&"commit") && !words.contains(&"--dry-run")
        };
        any(&|words| words.iter().take(2).any(may_ship)).then(|| Self {
            subject: actions.iter().any(commits).then(|| subject(&line, &script)).flatten(),
            job: None,
            is_numbered: false,
            opens: any(&|words| words.windows(2).any(|it| matches!(it, ["pr" | "mr", "create"]))),
        })
    }

    fn read(&self, output: &str, failed: bool, cite: &Citation) -> Shipped {
        // Some editors wrap a command's output in JSON.
        let unwrapped = output.starts_with('{').then(|| output.replace(r"\n", "\n"));
        let output = unwrapped.as_deref().unwrap_or(output);
        let lines = || output.lines().map(|it| if self.is_numbered { unnumbered(it) } else { it });
        let lines = || lines().map(|line| line.trim_start_matches("Output: ").trim_end());
        let lines = || lines().map(|line| line.strip_prefix(r#"{"output":""#).unwrap_or(line));
        let made = |branch: Option<&str>, hash: Option<&str>, subject: &str| MadeCommit {
            cite: cite.clone(),
            hash: hash.map(Into::into),
            branch: branch.map(Into::into),
            subject: subject.into(),
        };
        let summaries = lines().filter_map(summary);
        let mut commits: Vec<_> =
            summaries.map(|(branch, hash, subject)| made(branch, Some(hash), subject)).collect();
        if let Some(subject) = self.subject.as_deref().filter(|_| commits.is_empty()) {
            // A quiet commit is often followed by `git log --oneline`.
            let listed = lines().filter(|line| line.ends_with(subject));
            let hash = listed.filter_map(|line| line.split(' ').next()).find(|it| is_hash(it));
            if hash.is_some() || !(failed || output.contains("nothing to commit")) {
                commits.push(made(None, hash, subject));
            }
        }

        let is_opened = self.opens && !output.contains("already exists");
        let field = |line| str::split_once(line, r#"url":""#)?.1.split('"').next();
        let addresses = lines().filter(|_| is_opened).map(|it| field(it).unwrap_or(it.trim()));
        let opened = |url: &str| {
            Some(OpenedPullRequest { cite: cite.clone(), number: address(url)?.1, url: url.into() })
        };
        Shipped { commits, pull_requests: addresses.filter_map(opened).take(1).collect() }
    }
}

/// The id of a command in the background that a call gives, by itself or as the name of its output.
fn job_of(call: &Message) -> Option<String> {
    call.arguments()?.as_object()?.iter().find_map(|(name, value)| match value {
        Value::String(id) if name.to_lowercase().ends_with("id") => Some(id.clone()),
        Value::Number(id) if name.to_lowercase().ends_with("id") => Some(id.to_string()),
        _ => value.as_str()?.strip_suffix(".output")?.rsplit(['/', '\\']).next().map(Into::into),
    })
}

/// Whether a word could be a commit's hash, whole or abbreviated.
pub(super) fn is_hash(word: &str) -> bool {
    (SHORT_HASH..=64).contains(&word.len()) && word.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// The repository and the number in the address of a pull request.
pub(super) fn address(url: &str) -> Option<(&str, u32)> {
    let is_web = url.starts_with("https://") || url.starts_with("http://");
    let (rest, number) = url.rsplit_once('/').filter(|_| is_web && !url.contains(' '))?;
    let repository = ["/pull", "/-/merge_requests"].iter().find_map(|it| rest.strip_suffix(it))?;
    Some((repository, number.parse().ok()?))
}

/// The branch, hash and subject in what git prints of a new commit: `[main 1a2b3c4] Subject`.
fn summary(line: &str) -> Option<(Option<&str>, &str, &str)> {
    let (inside, subject) = line.strip_prefix('[')?.split_once("] ")?;
    let (place, hash) = inside.rsplit_once(' ').filter(|(_, hash)| is_hash(hash))?;
    // In any language, a first commit has a remark in brackets, and a detached head a space.
    let branch = place.split(" (").next().filter(|branch| !branch.contains(' '));
    Some((branch, hash, subject))
}

/// The first line of the message that a script gives to `git commit`.
fn subject(line: &str, script: &Script<'_>) -> Option<String> {
    let message = match script.documents.iter().find(|it| it.goes_to(&["commit"])) {
        Some(document) => document.body.clone(),
        None => {
            let words = words(line.split_once(" commit ")?.1).into_iter();
            let mut words = words.take_while(|word| word != "&&");
            words.find(|word| ["-m", "-am", "-qm", "-qam", "--message"].contains(&&**word))?;
            words.next()?
        }
    };
    Some(message.trim().lines().next()?.trim_end_matches([' ', ';']).to_owned())
}

#[cfg(test)]
mod tests {
    use keepwell_model::SessionId;
    use serde_json::json;

    use super::*;

    fn shipped(command: &str, output: &str) -> String {
        let call = Message::tool_call("Bash", None, json!({"command": command}).to_string());
        let cite = SessionId::new("pi", "a").cite(1);
        let found = Intent::of(&call).map(|it| it.read(output, false, &cite)).unwrap_or_default();
        let commits = found.commits.into_iter().map(|it| {
            [it.branch.unwrap_or_default(), it.hash.unwrap_or_default(), it.subject].join("|")
        });
        commits.chain(found.pull_requests.iter().map(|it| format!("#{}", it.number))).collect()
    }

    #[test]
    fn what_was_made_is_told_from_what_was_shown() {
        let (url, first) = ("https://example.com/a/b/pull/7", "[main (root-commit) 1a2b3c4] Pay");
        for (command, output, expected) in [
            ("git add . && git commit -m Pay", first, "main|1a2b3c4|Pay"),
            ("git rebase --continue", "[detached HEAD 1a2b3c4] Pay", "|1a2b3c4|Pay"),
            ("git commit -qF - <<'E'\nPay\n\nWhy.\nE\ngit log -1", "1a2b3c4 Pay", "|1a2b3c4|Pay"),
            ("git commit -q -m 'Pay up'", "", "||Pay up"),
            ("git commit -m Pay", "nothing to commit, working tree clean", ""),
            ("cat release.log", first, ""),
            ("git log --oneline", "1a2b3c4 Pay", ""),
            ("git push && gh pr create --fill", url, "#7"),
            ("git fetch; gh pr view --json url -q .url", url, ""),
        ] {
            assert_eq!(shipped(command, output), expected, "{command}");
        }
    }
}
