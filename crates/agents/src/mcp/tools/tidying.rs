//! The tools of the `admin` profile that keep memories true.

use keepwell_core::model::Memory;
use keepwell_core::{Choice, Concern, ConcernKind, Paging, Tier, quote};
use schemars::JsonSchema;
use serde::Deserialize;

use super::LISTED_BYTES;
use crate::mcp::error::Result;
use crate::mcp::tool::{Call, Tool};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Review {
    #[serde(default)]
    cursor: usize,
}

impl Tool for Review {
    const NAME: &str = "review";
    const ABOUT: &str = "List conflicts, likely duplicates, stale memories and suggested rules, each with the choices for resolve.";

    fn call(self, call: &Call<'_>) -> Result<String> {
        let (place, paging) = (&call.listener.place, Paging { offset: self.cursor, limit: 20 });
        let page = call.keepwell.review().concerns(Some(&place.project), Some(place), paging)?;
        if page.meta.total == 0 {
            return Ok("There is nothing to review.".into());
        }
        let item = |(at, it)| Ok((at, concern(call, it)?));
        call.list("review", (self.cursor..).zip(&page.results).map(item), page.meta.next)
    }
}

/// A concern as an item of a list.
fn concern(call: &Call<'_>, Concern { id, kind, choices, .. }: &Concern) -> Result<String> {
    let (sort, memories): (_, Vec<&Memory>) = match kind {
        ConcernKind::Proposal(it) => ("Change to a rule, for the user to decide", vec![&it.memory]),
        ConcernKind::Team(it) => {
            ("A teammate's proposal, for the user to decide", vec![&it.memory])
        }
        ConcernKind::Conflict(it) => ("Conflict, older first", vec![&it.older, &it.newer]),
        ConcernKind::Duplicate(it) => ("Likely duplicate, older first", vec![&it.older, &it.newer]),
        ConcernKind::Stale { memory, .. } | ConcernKind::Concurrent { memory } => {
            ("In doubt", vec![memory])
        }
        ConcernKind::Revisit { memory } => ("Decision to revisit", vec![memory]),
        ConcernKind::Suggestion { .. } => ("Suggested rule", Vec::new()),
    };
    let choices: Vec<_> = choices.iter().map(|choice| choice.as_str()).collect();
    let mut item = format!("{sort}: {id} ({})\n", choices.join(", "));
    for memory in &memories {
        item += &call.memory_item(memory, LISTED_BYTES)?;
    }
    if let ConcernKind::Suggestion { suggestion: it } = kind {
        item += &quote::turn_item(&it.cite, None, &it.text, &call.keepwell.zone());
    }
    Ok(item)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Resolve {
    /// Its id in review
    concern: String,
    /// Of two memories, which stays; of one, keep or forget
    choice: Choice,
}

impl Tool for Resolve {
    const NAME: &str = "resolve";
    const ABOUT: &str =
        "Settle a concern that review lists. Ask the user unless you have checked what is true.";
    const WRITES: bool = true;

    fn call(self, call: &Call<'_>) -> Result<String> {
        let place = &call.listener.place;
        let concern =
            call.keepwell.review().find(Some(&place.project), Some(place), &self.concern)?;
        call.keepwell.review().resolve(place, &call.caller, &concern, self.choice)?;
        Ok(call.confirm(format!("Keepwell settled {}: {}", concern.id, self.choice)))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Reflect {
    #[serde(default)]
    step: Step,
    #[serde(default)]
    cursor: usize,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Step {
    #[default]
    Preview,
    Apply,
    Undo,
}

impl Tool for Reflect {
    const NAME: &str = "reflect";
    const ABOUT: &str =
        "Merge this project's repeated memories and retire noise. By default it only previews.";
    const WRITES: bool = true;

    fn call(self, call: &Call<'_>) -> Result<String> {
        let project = Some(&call.listener.place.project);
        // Sending memories to a language model is for the user to choose.
        let plan =
            || call.keepwell.cleanup().plan_reflection(project, Some(call.agent()), Tier::Offline);
        Ok(match self.step {
            Step::Preview => call.json("reflection", &plan()?, self.cursor),
            Step::Apply => {
                let plan = plan()?;
                call.keepwell.cleanup().apply_reflection(&plan)?;
                call.confirm(format!("Keepwell kept {} of {} memories", plan.after, plan.before))
            }
            Step::Undo => {
                let changes = call.keepwell.cleanup().undo_reflection(project)?.reverted.len();
                call.confirm(format!("Keepwell took back {changes} changes"))
            }
        })
    }
}
