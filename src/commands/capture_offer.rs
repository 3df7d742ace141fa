//! The offer of capture that `init` makes to a person.

use anyhow::Result;
use keepwell_core::model::figures::dollars;
use keepwell_core::{Capture, CaptureOffer, Keepwell, LlmBackend};

use crate::context::Context;
use crate::output::count;

/// Lists the language models at hand, if there are any, and turns capture on if one is chosen.
pub(super) fn ask(keepwell: &mut Keepwell, context: &Context) -> Result<bool> {
    let offers = keepwell.capture().offers()?;
    if offers.is_empty() {
        return Ok(false);
    }
    let cap = count(keepwell.config().llm.daily_tokens.0, "token");
    context.note(format!(
        "A language model can learn from the redacted prose of new sessions, up to {cap} a day:"
    ));
    for (number, offer) in (1..).zip(&offers) {
        context.note(format!("  {number}. {}", describe(offer)));
    }
    let answer =
        context.prompt("Type its number to turn that on, or press Enter to leave it off:")?;
    let chosen =
        answer.and_then(|answer| offers.get(answer.parse::<usize>().ok()?.checked_sub(1)?));
    if let Some(offer) = chosen {
        Capture::enable(keepwell.workspace_mut(), Some((offer.backend, &offer.endpoint)))?;
    }
    Ok(chosen.is_some())
}

fn describe(offer: &CaptureOffer) -> String {
    let tokens = format!("about {} a day", count(offer.tokens_a_day, "token"));
    let login = format!("Your {} login: {tokens}", offer.backend);
    match (offer.backend, offer.usd_a_month) {
        (LlmBackend::Ollama, _) => {
            let model = offer.endpoint.model.as_deref().unwrap_or_default();
            format!("Ollama, with {model}: {tokens}, free, and nothing leaves this machine")
        }
        (_, Some(usd)) => format!("{login}, from your plan or for {} a month", dollars(usd)),
        (_, None) => format!("{login}, from your plan or at its model's price"),
    }
}
