//! Sending each webhook its events: in order, at least once, and never while a save waits.

use std::time::{Duration, Instant};

use keepwell_model::Time;
use keepwell_store::private::Lock;

use super::webhooks::{FILE, Subscription, TASK};
use super::{Events, Webhook, WebhookTarget};
use crate::{Check, Coded, Error, EventLog, Home, Result, Webhooks};

const LOCK: &str = "deliveries.lock";

/// A retry that is due this soon is waited for. A later one falls to a later worker.
const LINGER: Duration = Duration::from_secs(5);

/// How long one webhook may keep the worker from its other jobs.
const TURN: Duration = Duration::from_secs(30);

/// The pause after a failure that follows `tries` others: a second, then fourfold, up to an hour.
fn backoff(tries: u32) -> Duration {
    Duration::from_secs(4_u64.saturating_pow(tries).min(3_600))
}

impl Webhooks<'_> {
    /// Sends a webhook what waits for it now, having passed over the first event if told to `skip`.
    pub fn retry(&self, id: &str, skip: bool) -> Result<Webhook> {
        let (hook, log) = (self.subscription(id)?, self.store.events());
        let _alone = Lock::wait(&self.home.join(LOCK))?;
        if skip {
            let position = log.follower(&hook.id)?.position;
            log.advance(&hook.id, self.waiting_for(&hook, position, 1)?.position)?;
        }
        while self.deliver_next(&hook)? {}
        if self.delivery_failure()?.is_none() {
            self.home.clear_failure(TASK);
        }
        self.webhook(&hook)
    }

    /// Up to `limit` of a webhook's events that follow `position`.
    pub(super) fn waiting_for(
        &self,
        hook: &Subscription,
        position: u64,
        limit: usize,
    ) -> Result<Events> {
        let access = match hook.target {
            WebhookTarget::Url(_) => self.workspace.users_access().off_machine(),
            WebhookTarget::Command(_) => self.workspace.users_access(),
        };
        EventLog::new(self.workspace).shown_by(&access, &hook.filter, Some(position), limit)
    }

    pub(crate) fn has_deliveries_due(&self) -> Result<bool> {
        let log = self.store.events();
        for hook in self.subscriptions()? {
            let follower = log.follower(&hook.id)?;
            if follower.due <= Some(Time::now())
                && (follower.error.is_some() || follower.position < log.last()?)
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Sends a webhook its next event, and says whether there was one. A failure is noted too.
    fn deliver_next(&self, hook: &Subscription) -> Result<bool> {
        let log = self.store.events();
        let follower = log.follower(&hook.id)?;
        let Events { results, position } = self.waiting_for(hook, follower.position, 1)?;
        if let Some(event) = results.first()
            && let Err(error) = self.send(hook, &event.id, &serde_json::json!(event).to_string())
        {
            log.follow(&hook.id)?;
            log.fail(
                &hook.id,
                &self.workspace.admission().text(&error.to_string()),
                Time::now().after(backoff(follower.tries)),
            )?;
            return Err(error);
        }
        if position > follower.position || follower.error.is_some() {
            log.advance(&hook.id, position)?;
        }
        Ok(!results.is_empty())
    }

    /// Gives each webhook that is due a turn, and says how soon there is more to do.
    fn deliver_round(&self) -> Result<Option<Duration>> {
        let (log, mut pauses) = (self.store.events(), Vec::new());
        for hook in self.subscriptions()? {
            log.follow(&hook.id)?;
            let began = Instant::now();
            // It is looked up again for each event, so that removing it stops the sending at once.
            while self.subscription(&hook.id).is_ok() {
                if let Some(due) = log.follower(&hook.id)?.due.filter(|due| *due > Time::now()) {
                    pauses.push(due.since(Time::now()));
                    break;
                }
                if began.elapsed() > TURN {
                    self.home.want_work()?;
                    break;
                }
                match self.deliver_next(&hook) {
                    Ok(true) | Err(Error::Provider(_)) => {}
                    Ok(false) => break,
                    Err(error) => return Err(error),
                }
            }
        }
        Ok(pauses.into_iter().min())
    }

    /// Why some webhook is failing.
    fn delivery_failure(&self) -> Result<Option<Error>> {
        for hook in self.subscriptions()? {
            if let Some(error) = self.store.events().follower(&hook.id)?.error {
                return Ok(Some(Error::WebhookFailed {
                    id: hook.id.to_string(),
                    error: error.to_string(),
                }));
            }
        }
        Ok(None)
    }
}

impl Webhooks<'_> {
    /// The worker's job. It fails for as long as a webhook does, so that this stays on show.
    pub fn work(&self) -> Result<()> {
        if !has_webhooks(self.home) {
            return Ok(());
        }
        let _alone = Lock::wait(&self.home.join(LOCK))?;
        let began = Instant::now();
        while let Some(pause) =
            self.deliver_round()?.filter(|pause| *pause < LINGER && began.elapsed() < TURN)
        {
            std::thread::sleep(pause);
        }
        self.delivery_failure()?.map_or(Ok(()), Err)
    }
}

impl Webhooks<'_> {
    /// Looks into the webhooks for `doctor`, without sending anything.
    pub fn examine(&self) -> Result<Vec<Check>> {
        let check = |Webhook { id, target, waiting, error, .. }| match error {
            None => Check::pass(TASK, format!("{id} to {target}: {waiting} waiting")),
            Some(error) => Check::warn(
                TASK,
                format!("{id} has {waiting} waiting: {error}"),
                format!("remove the cause, then run `keepwell webhooks retry {id}`"),
            )
            .because(Error::WebhookFailed { id, error }.code()),
        };
        Ok(self.list()?.into_iter().map(check).collect())
    }
}

/// Whether a home has any webhook. Where it has none, no store need be opened to see what is due.
pub(crate) fn has_webhooks(home: &Home) -> bool {
    home.join(FILE).exists()
}
