//! The findings that bear on a prompt, a file, a command or a failure.

use keepwell_findings::{
    Body, Candidate, Choice, Failure, FindingKind, Meaning, Topic, correction_for_command,
    for_file, for_prompt,
};
use keepwell_inference::Vector;
use keepwell_store::{FindingFilter, KeyedFinding, StoredFinding};

use super::{Relevant, Subject};
use crate::findings::Method;
use crate::{Listener, Recall, Result};

/// How many of a project's latest findings are compared with a prompt, and of its fixes with a
/// failure. This bounds a hook's time however large the archive grows.
const MAX_COMPARED: usize = 3_000;
const MAX_FIXES: usize = 1_000;

/// Branches that all work passes through, so that sharing one is no evidence.
const MAIN_BRANCHES: &[&str] = &["main", "master", "trunk", "develop"];

impl Recall<'_> {
    /// The findings that bear on a prompt, whose topic this is.
    pub(super) fn findings_on(
        &self,
        listener: &Listener,
        topic: &Topic,
        prompt: &str,
    ) -> Result<Vec<Relevant>> {
        let method = Method::of(self.workspace);
        let keyed = self.keyed(listener, &method.name)?;
        let asked = method.table().map(|table| table.embed(Topic::text(prompt)));
        let meanings = asked.filter(|it| !it.is_zero()).map(|asked| meanings(&asked, &keyed));
        self.choose(listener, keyed, meanings, "this prompt", |all| for_prompt(topic, all))
    }

    /// The findings that bear on a file of the repository, for an agent at work on `topic`.
    pub(super) fn findings_on_file(
        &self,
        listener: &Listener,
        topic: &Topic,
        path: &str,
    ) -> Result<Vec<Relevant>> {
        let keyed = self.keyed(listener, "")?;
        self.choose(listener, keyed, None, "this file", |all| for_file(topic, path, all))
    }

    /// The latest correction that is about a file of the repository.
    pub(super) fn correction_of_file(
        &self,
        listener: &Listener,
        path: &str,
    ) -> Result<Option<Relevant>> {
        let mut all =
            self.store.findings(self.access).corrections(listener.findings())?.into_iter();
        let found = all.find(|finding| finding.correction().is_some_and(|it| it.concerns(path)));
        Ok(found.map(|finding| Relevant::finding(finding, "a correction about this file")))
    }

    /// The correction that a command line would repeat.
    pub(super) fn correction_of_command(
        &self,
        listener: &Listener,
        line: &str,
    ) -> Result<Option<Relevant>> {
        let all = self.store.findings(self.access).corrections(listener.findings())?;
        let said: Vec<_> = all.iter().filter_map(StoredFinding::said).collect();
        let found = correction_for_command(&said, line).map(|at| all[at].clone());
        Ok(found.map(|finding| Relevant::finding(finding, "a correction of this command")))
    }

    /// The latest fix of a failure. One that is a command comes before one that was an edit.
    pub(super) fn fix_of(
        &self,
        listener: &Listener,
        failure: &Failure,
    ) -> Result<Option<Relevant>> {
        let filter = FindingFilter { kind: Some(FindingKind::Fix), ..listener.findings() };
        let all = self.store.findings(self.access).list(filter, MAX_FIXES)?;
        let cures = all.into_iter().filter_map(|finding| match &finding.body {
            Body::Fix(fix) if fix.cures(failure) => Some((!fix.changed.is_empty(), finding)),
            _ => None,
        });
        let best = cures.min_by_key(|(is_edit, _)| *is_edit);
        Ok(best.map(|(_, finding)| Relevant::finding(finding, "the same failure")))
    }

    fn keyed(&self, listener: &Listener, method: &str) -> Result<Vec<KeyedFinding>> {
        Ok(self.store.findings(self.access).keyed(listener.findings(), method, MAX_COMPARED)?)
    }

    fn choose(
        &self,
        listener: &Listener,
        keyed: Vec<KeyedFinding>,
        meanings: Option<Vec<Option<Meaning>>>,
        occasion: &str,
        choose: impl FnOnce(&[Candidate]) -> Vec<Choice>,
    ) -> Result<Vec<Relevant>> {
        let is_own = |branch: &String| !MAIN_BRANCHES.contains(&branch.as_str());
        // Asking git takes a process, which is wasted if no finding is from such a branch.
        let is_worth_asking = keyed.iter().any(|it| it.branch.as_ref().is_some_and(is_own));
        let branch = is_worth_asking.then(|| self.branch(listener)).flatten().filter(is_own);
        let nums: Vec<_> = keyed.iter().map(|it| it.num).collect();
        let candidate = |(at, finding): (usize, KeyedFinding)| Candidate {
            same_branch: branch.is_some() && finding.branch == branch,
            keys: finding.keys,
            session: finding.session.0.cast_signed(),
            at: finding.at,
            meaning: meanings.as_ref().and_then(|all| all[at]),
        };
        let choices = choose(&Vec::from_iter(keyed.into_iter().enumerate().map(candidate)));
        tracing::info!(compared = nums.len(), chosen = choices.len(), "findings");
        let get = |at: usize| self.store.findings(self.access).get(nums[at]);
        let mut relevant = Vec::new();
        for Choice { index, strength, supersedes } in choices {
            let Some(finding) = get(index)? else { continue };
            let earlier = supersedes.map(get).transpose()?.flatten().map(Box::new);
            let why = format!("bears on {occasion}, with {strength:.1} times the evidence needed");
            relevant.push(Relevant {
                subject: Subject::Finding { finding: finding.into(), earlier },
                why,
            });
        }
        Ok(relevant)
    }
}

/// How each finding's vector lies to the prompt's, and to the mean of them all.
fn meanings(asked: &Vector, keyed: &[KeyedFinding]) -> Vec<Option<Meaning>> {
    let rows = || keyed.iter().map(|finding| finding.vector.as_deref());
    let (mean, length) = asked.mean_of(rows().flatten());
    let meaning =
        |row| Meaning { to_prompt: asked.similarity(row), to_mean: mean.similarity(row) * length };
    rows().map(|row| row.map(meaning)).collect()
}
