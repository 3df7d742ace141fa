//! The plan's limits, which a `token_count` event passes on from the provider.

use keepwell_model::{PlanLimit, Time};
use serde_json::Value;

/// The limits in an event's `rate_limits`. Those that apply to one model alone are left out.
pub(super) fn read(limits: &Value, at: Option<Time>) -> Vec<PlanLimit> {
    let is_the_plans = limits["limit_id"].as_str().is_none_or(|id| id == "codex");
    let limit = |window: &Value| {
        let as_of = at?;
        // Earlier versions give the time that is left.
        let left = || window["resets_in_seconds"].as_i64()?.checked_add(as_of.millis() / 1000);
        Some(PlanLimit {
            minutes: window["window_minutes"].as_u64()?.try_into().ok()?,
            used_percent: window["used_percent"].as_f64().filter(|used| *used >= 0.0)?,
            resets: Time::from_seconds(window["resets_at"].as_i64().or_else(left)?)?,
            as_of,
        })
    };
    let windows = [&limits["primary"], &limits["secondary"]];
    windows.into_iter().filter(|_| is_the_plans).filter_map(limit).collect()
}

/// Whether `new` limits say anything that the `old` ones do not. A reset's time wavers by seconds.
pub(super) fn differ(old: &[PlanLimit], new: &[PlanLimit]) -> bool {
    let agree = |old: &PlanLimit, new: &PlanLimit| {
        (old.minutes, old.used_percent) == (new.minutes, new.used_percent)
            && old.resets.millis().abs_diff(new.resets.millis()) < 60_000
    };
    new.iter().any(|new| !old.iter().any(|old| agree(old, new)))
}
