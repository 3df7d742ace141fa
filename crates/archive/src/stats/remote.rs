//! Totals that a remote adds up. It sends a few sums, which are priced here.

use std::collections::{BTreeMap, BTreeSet};

use keepwell_model::{Billing, Tokens};
use keepwell_remotes::{Filter, Remote, Table, Test, Total, Value};
use keepwell_store::{SessionFilter, Used};
use keepwell_workspace::{Hosts, Projects, narrowed};

use super::{By, Group, Spend, Stats, StatsQuery, ToolUsage, unpriced};
use crate::{Costs, Error, PriceList, Result};

/// The columns of `usage` that decide a request's rates. Within each of their groups, cost is
/// proportional to tokens.
const RATES: [&str; 4] = ["model", "band", "tier", "region"];

/// A group's key, a model, and what the one spent on the other.
type Spent = (Option<String>, Option<String>, Spend);

/// What one query needs at every step.
struct Survey<'a> {
    remote: &'a mut dyn Remote,
    /// Passes what was done in the period.
    filter: Filter,
    /// Passes the headers of the sessions that lasted into the period.
    headers: Filter,
    by: Option<By>,
    /// The columns that the groups are made from.
    columns: &'static [&'static str],
}

impl Costs<'_> {
    /// Adds up all that the user may read on a remote. A day is as it was for its person.
    pub fn stats_on(&self, remote: &mut dyn Remote, query: &StatsQuery) -> Result<Stats> {
        if query.filter.branch.is_some() || query.by == Some(By::Branch) {
            return Err(Error::RemoteByBranch);
        } else if query.is_narrowed() || query.by == Some(By::Window) {
            return Err(Error::RemoteLacksDetail);
        }
        let greeting = remote.greet()?;
        greeting.schema.check()?;
        let columns: &[_] = match query.by {
            None | Some(By::Branch | By::Window) => &[],
            Some(By::Day | By::Week | By::Month) => &["day"],
            Some(By::Project) => &["project"],
            Some(By::Model) => &["model"],
            // No spend is by tool. This leaves out those who share only totals, as the calls do.
            Some(By::Editor | By::Tool) => &["editor"],
            Some(By::Host) => &["host"],
            // Where everyone has the one login, only the git email tells them apart.
            Some(By::Member) if greeting.others => &["author"],
            Some(By::Member) => &["person"],
            Some(By::Session) if query.subagents_apart => &["session"],
            Some(By::Session) => &["root"],
        };
        let (mut filter, by) = (narrowed(&query.filter), query.by);
        let mut headers = narrowed(&SessionFilter { since: None, ..query.filter.clone() });
        if let Some(since) = query.filter.since {
            headers = headers.and("updated", Test::AtLeast(since.millis()));
        }
        if !self.access.hidden_projects().is_empty() {
            // A filter can only list what passes.
            let projects = remote.totals(Table::Sessions, &headers, &owned(&["project"]))?;
            let projects = projects.iter().filter_map(|total| total.keys.first()?.as_str());
            let is_shown =
                |id: &&str| self.access.hidden_projects().iter().all(|it| it.as_str() != *id);
            let shown: Vec<_> = projects.filter(is_shown).collect();
            filter = filter.any("project", shown.iter().copied());
            headers = headers.any("project", shown);
        }
        let mut survey = Survey { remote, filter, headers, by, columns };

        let spent = self.priced(&mut survey)?;
        let unpriced = unpriced(spent.iter().map(|(_, model, spend)| (model.as_deref(), *spend)));
        let mut stats = Stats { unpriced, ..Stats::default() };
        spent.iter().for_each(|(.., spend)| stats.spend += *spend);
        stats.shortfall = stats.spend.shortfall();
        // Asking by editor leaves out those who share only totals, as such a query's costs do.
        let apart: &[_] = if query.takes_totals() { &["author"] } else { &["author", "editor"] };
        let (paid, begun) =
            (survey.totals(Table::Usage, apart)?, survey.totals(Table::Sessions, apart)?);
        let paying: usize = paid.iter().map(|it| count(it.sessions)).sum();
        stats.subagents = begun.iter().map(|it| count(it.rows - it.sessions)).sum();
        let name = |total: &Total| serde_json::json!(total.keys).to_string();
        stats.sessions = most_sessions(paid.iter().chain(&begun), name).values().sum();
        stats.sessions_without_usage = stats.sessions - paying;

        match by {
            Some(By::Tool) => stats.tools = Some(survey.tools()?),
            Some(by) => {
                let mut parts: BTreeMap<_, (usize, Spend)> = BTreeMap::new();
                for (key, sessions) in survey.sessions()? {
                    parts.entry(key).or_default().0 = sessions;
                }
                for (key, _, spend) in spent {
                    parts.entry(key).or_default().1 += spend;
                }
                let group = |(key, (sessions, spend)): (Option<String>, _)| {
                    let name = key.as_deref().map(|key| self.name_of(by, key)).transpose()?;
                    Ok(Group { name: name.flatten(), key, sessions, spend, ..Group::default() })
                };
                let mut groups = parts.into_iter().map(group).collect::<Result<Vec<_>>>()?;
                by.sort(&mut groups);
                stats.groups = Some(groups);
            }
            None => {}
        }
        Ok(stats)
    }

    /// What each group spent on each model, at each of its rates.
    fn priced(&self, survey: &mut Survey<'_>) -> Result<Vec<Spent>> {
        let prices = PriceList::new(self.workspace).in_force_on(survey.remote)?;
        let own = survey.columns.iter().filter(|column| !RATES.contains(column));
        let mut columns: Vec<_> = RATES.iter().chain(own).copied().collect();
        let mut totals = survey.totals(Table::Usage, &columns)?;
        let models: BTreeSet<_> =
            totals.iter().filter_map(|it| it.keys.first()?.as_str()).collect();
        let quotes: BTreeMap<_, _> =
            models.into_iter().filter_map(|it| Some((it.to_owned(), prices.quote(it)?))).collect();
        // Sums by day are many more, and are asked for only where a price has changed.
        if quotes.values().any(|quote| !quote.earlier.is_empty()) && !columns.contains(&"day") {
            columns.push("day");
            totals = survey.totals(Table::Usage, &columns)?;
        }
        let day = columns.iter().position(|column| *column == "day");
        let place = survey.columns.first().and_then(|own| columns.iter().position(|it| it == own));
        let priced = |total: &Total| {
            let text = |place: usize| Some(total.keys.get(place)?.as_str()?.to_owned());
            let sum = |name: &str| {
                let place = Table::Usage.summed().iter().position(|it| *it == name);
                place.and_then(|place| total.sums.get(place).copied()).unwrap_or(0.0)
            };
            let tokens = Tokens {
                input: sum("input") as u64,
                output: sum("output") as u64,
                cache_read: sum("cache_read") as u64,
                cache_write: sum("cache_write") as u64,
                cache_write_1h: sum("cache_write_1h") as u64,
                reasoning: sum("reasoning") as u64,
            };
            let (model, web_searches) = (text(0), sum("web_searches") as u32);
            let billing = Billing { tier: text(2), region: text(3), web_searches, summed: false };
            let prompt = count(total.keys.get(1).and_then(Value::as_int).unwrap_or(0)) as u64 + 1;
            let quote = model.as_deref().and_then(|model| quotes.get(model));
            let used = Used {
                model: model.as_deref(),
                tokens,
                billing,
                reported_usd: Some(sum("reported_usd")),
                ..Used::default()
            };
            let price = quote.map(|quote| quote.on(day.and_then(|day| text(day)?.parse().ok())));
            let spend = Spend::of_several(count(total.rows) as u64, prompt, &used, price);
            (place.and_then(|place| key(survey.by, total.keys.get(place)?)), model, spend)
        };
        Ok(totals.iter().map(priced).collect())
    }

    /// The name of a group, as far as the last sync has told it.
    fn name_of(&self, by: By, key: &str) -> Result<Option<String>> {
        Ok(match (by, key.parse(), key.parse()) {
            (By::Host, Ok(host), _) => Hosts::new(self.workspace).name(host)?,
            (By::Session, _, Ok(id)) => {
                self.store.sessions(self.access).get(&id)?.map(|it| it.title)
            }
            (By::Project, ..) => {
                key.parse().ok().map(|id| Projects::new(self.workspace).name(&id)).transpose()?
            }
            _ => None,
        })
    }
}

impl Survey<'_> {
    fn totals(&mut self, table: Table, by: &[&str]) -> Result<Vec<Total>> {
        let filter = match table {
            Table::Sessions => self.headers.clone(),
            Table::Usage => self.filter.clone().is("counted", true),
            _ => self.filter.clone(),
        };
        Ok(self.remote.totals(table, &filter, &owned(by))?)
    }

    /// How many sessions have a share in each group.
    fn sessions(&mut self) -> Result<BTreeMap<Option<String>, usize>> {
        let by = self.by;
        let key = |total: &Total| key(by, total.keys.first()?);
        let headers = match by {
            Some(By::Week | By::Month) => {
                // A session that spans days must count once in their week.
                let days = self.totals(Table::Usage, &["day", "root"])?;
                let root = |total: &Total| Some(total.keys.get(1)?.as_str()?.to_owned());
                let pairs: BTreeSet<_> = days.iter().map(|it| (key(it), root(it))).collect();
                let mut sessions = BTreeMap::new();
                pairs.into_iter().for_each(|(key, _)| *sessions.entry(key).or_default() += 1);
                return Ok(sessions);
            }
            Some(By::Day | By::Model) => Vec::new(),
            _ => self.totals(Table::Sessions, self.columns)?,
        };
        Ok(most_sessions(self.totals(Table::Usage, self.columns)?.iter().chain(&headers), key))
    }

    fn tools(&mut self) -> Result<Vec<ToolUsage>> {
        let failing = self.filter.clone().is("failed", true);
        let failures = self.remote.totals(Table::ToolCalls, &failing, &owned(&["name"]))?;
        let usage = |total: Total| ToolUsage {
            tool: total.keys.first().and_then(Value::as_str).unwrap_or_default().into(),
            sessions: count(total.sessions),
            calls: count(total.rows) as u64,
            failed: failures
                .iter()
                .find(|it| it.keys == total.keys)
                .map_or(0, |it| count(it.rows) as u64),
        };
        let mut tools: Vec<_> =
            self.totals(Table::ToolCalls, &["name"])?.into_iter().map(usage).collect();
        tools.sort_by(|a, b| b.calls.cmp(&a.calls).then_with(|| a.tool.cmp(&b.tool)));
        Ok(tools)
    }
}

/// The larger count of each group: a session may have no usage, and a share may hide its header.
fn most_sessions<'a, K: Ord>(
    totals: impl Iterator<Item = &'a Total>,
    key: impl Fn(&Total) -> K,
) -> BTreeMap<K, usize> {
    let mut groups = BTreeMap::new();
    for total in totals {
        let sessions = groups.entry(key(total)).or_insert(0);
        *sessions = count(total.sessions).max(*sessions);
    }
    groups
}

fn key(by: Option<By>, value: &Value) -> Option<String> {
    match (by?, value.as_str()?) {
        (by, day) if by.is_period() => Some(by.period_of(day.parse().ok()?)),
        (_, key) => Some(key.into()),
    }
}

fn count(number: i64) -> usize {
    number.try_into().unwrap_or(0)
}

fn owned(columns: &[&str]) -> Vec<String> {
    columns.iter().map(|column| (*column).into()).collect()
}
