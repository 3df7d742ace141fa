//! The list of webhooks.
//!
//! It is a file beside the store, so that no backup or query holds a secret, and restoring
//! someone's backup runs no command of theirs.

use keepwell_model::{RecordId, Time};
use keepwell_providers::{http, webhook};
use keepwell_store::private::Lock;
use keepwell_workspace::{read_text, write_whole};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::EventFilter;
use crate::{Error, Result, Webhooks};

/// What the failures and checks of webhooks go by.
pub(crate) const TASK: &str = "webhooks";

pub(super) const FILE: &str = "webhooks.json";
const MAX_WEBHOOKS: usize = 32;
const TARGET_BYTES: usize = 4_096;

/// Where events are sent.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum WebhookTarget {
    /// They are posted here, signed.
    Url(String),
    /// This shell command is run for each, with the event on its standard input.
    Command(String),
}

/// A webhook, and how it stands.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Webhook {
    /// Its id.
    pub id: String,
    /// Its command, or the host of its URL, whose other parts may be a credential.
    pub target: String,
    /// Which events it gets.
    #[serde(flatten)]
    pub filter: EventFilter,
    /// What its deliveries are signed with. It is given only when the webhook is added.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret: Option<String>,
    /// How many events wait, counted up to [`Webhook::COUNTED`].
    pub waiting: usize,
    /// How often the first of them has failed.
    pub tries: u32,
    /// Why it last did.
    pub error: Option<String>,
    /// When it may be tried again.
    pub retry_at: Option<Time>,
}

impl Webhook {
    /// The most waiting events that are counted.
    pub const COUNTED: usize = 1_000;
}

/// A webhook as the file has it.
#[derive(Serialize, Deserialize)]
pub(super) struct Subscription {
    pub(super) id: String,
    #[serde(flatten)]
    pub(super) target: WebhookTarget,
    #[serde(flatten)]
    pub(super) filter: EventFilter,
    secret: Option<String>,
}

impl WebhookTarget {
    fn check(&self) -> Result<()> {
        let problem = match self {
            Self::Url(text) | Self::Command(text) if text.len() > TARGET_BYTES => {
                format!("a webhook's URL or command is at most {TARGET_BYTES} bytes long")
            }
            Self::Url(url) if !webhook::is_url(url) => {
                "a webhook's URL must be a valid one that starts with http:// or https://".into()
            }
            Self::Command(command) if command.trim().is_empty() => {
                "a webhook's command cannot be empty".into()
            }
            _ => return Ok(()),
        };
        Err(Error::BadWebhook(problem))
    }
}

impl Webhooks<'_> {
    pub(super) fn subscriptions(&self) -> Result<Vec<Subscription>> {
        let file = self.home.join(FILE);
        let text = read_text(&file)?.filter(|text| !text.trim().is_empty());
        serde_json::from_str(text.as_deref().unwrap_or("[]"))
            .map_err(|error| Error::config(file.display(), error))
    }

    fn edit_subscriptions<T>(
        &self,
        edit: impl FnOnce(&mut Vec<Subscription>) -> Result<T>,
    ) -> Result<T> {
        let (_alone, file) = (Lock::wait(&self.home.join("webhooks.lock"))?, self.home.join(FILE));
        let mut all = self.subscriptions()?;
        let result = edit(&mut all)?;
        if all.is_empty() {
            // Its absence spares every later command a look into the store.
            std::fs::remove_file(&file).map_err(Error::on(&file))?;
        } else {
            write_whole(&file, format!("{:#}\n", json!(all)).as_bytes())?;
        }
        Ok(result)
    }
}

impl Webhooks<'_> {
    /// The webhooks, oldest first.
    pub fn list(&self) -> Result<Vec<Webhook>> {
        self.subscriptions()?.iter().map(|hook| self.webhook(hook)).collect()
    }

    /// Has the events from now on sent to a target. Nothing is sent yet.
    pub fn add(&self, target: WebhookTarget, filter: EventFilter) -> Result<Webhook> {
        target.check()?;
        let secret = matches!(target, WebhookTarget::Url(_)).then(webhook::new_secret);
        let secret = secret.transpose().map_err(|error| Error::NoRandomness(error.to_string()))?;
        let hook = Subscription { id: RecordId::random().short(), target, filter, secret };
        self.edit_subscriptions(|all| {
            if all.len() >= MAX_WEBHOOKS {
                return Err(Error::TooManyWebhooks { most_webhooks: MAX_WEBHOOKS.to_string() });
            }
            self.store.events().follow(&hook.id)?;
            let added = Webhook { secret: hook.secret.clone(), ..self.webhook(&hook)? };
            all.push(hook);
            Ok(added)
        })
    }

    /// Removes a webhook. The events that waited for it are not sent.
    pub fn remove(&self, id: &str) -> Result<Webhook> {
        let hook = self.edit_subscriptions(|all| Ok(all.remove(find(all, id)?)))?;
        let removed = self.webhook(&hook)?;
        self.store.events().unfollow(&hook.id)?;
        if removed.error.is_some() {
            self.home.clear_failure(TASK);
        }
        Ok(removed)
    }

    /// Sends a webhook an event of the type `webhook.test`, now and once.
    pub fn test(&self, id: &str) -> Result<Webhook> {
        let (hook, id) = (self.subscription(id)?, RecordId::random().to_string());
        let event =
            json!({"id": id, "type": "webhook.test", "at": Time::now(), "data": {"id": hook.id}});
        self.send(&hook, &id, &event.to_string())?;
        self.webhook(&hook)
    }

    pub(super) fn subscription(&self, id: &str) -> Result<Subscription> {
        let mut all = self.subscriptions()?;
        Ok(all.remove(find(&all, id)?))
    }

    pub(super) fn send(&self, hook: &Subscription, id: &str, body: &str) -> Result<()> {
        Ok(match &hook.target {
            WebhookTarget::Url(url) => {
                let secret = hook.secret.as_deref().unwrap_or_default();
                webhook::post(url, secret, id, Time::now().millis() / 1_000, body)
            }
            WebhookTarget::Command(command) => {
                webhook::run(command, &self.workspace.machine().home, body)
            }
        }?)
    }

    pub(super) fn webhook(&self, hook: &Subscription) -> Result<Webhook> {
        let follower = self.store.events().follower(&hook.id)?;
        let waiting = self.waiting_for(hook, follower.position, Webhook::COUNTED)?.results.len();
        Ok(Webhook {
            id: hook.id.clone(),
            target: match &hook.target {
                WebhookTarget::Url(url) => http::host(url).into(),
                WebhookTarget::Command(command) => command.clone(),
            },
            filter: hook.filter.clone(),
            secret: None,
            waiting,
            tries: follower.tries,
            error: follower.error,
            retry_at: follower.due,
        })
    }
}

/// The place of the one webhook whose id begins with `prefix`.
fn find(all: &[Subscription], prefix: &str) -> Result<usize> {
    let fits = |&at: &usize| !prefix.is_empty() && all[at].id.starts_with(prefix);
    match (0..all.len()).filter(fits).collect::<Vec<_>>()[..] {
        [at] => Ok(at),
        [] => Err(Error::not_found("webhook", prefix, all.iter().map(|hook| &*hook.id))),
        ref many => Err(Error::ambiguous(prefix, many.iter().map(|&at| &all[at].id))),
    }
}
