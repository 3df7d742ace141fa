//! `keepwell stats`

use std::io::Write;

use anyhow::{Context as _, Result, ensure};
use indicatif::HumanCount;
use jiff::tz::TimeZone;
use keepwell_core::model::figures::compact;
use keepwell_core::model::text::one_line;
use keepwell_core::{By, Group, Spend, Stats, StatsQuery, ToolUsage};
use serde_json::{Value, json};

use crate::context::Context;
use crate::filters::{ProjectArgs, SessionArgs};
use crate::output::{BOLD, DIM, ID, Styled, Table, WARN, count, csv, short_id};

/// The width of the longest bar, in columns.
const BAR: f64 = 16.0;

/// Add up tokens and their cost at list prices, over all projects unless one is named
#[derive(clap::Args)]
#[command(after_help = "Example: keepwell stats --by week")]
pub(crate) struct Args {
    /// `memory` for how memories have grown and been read instead
    #[arg(value_parser = ["memory"], conflicts_with_all = ["by", "csv", "SessionArgs"])]
    of: Option<String>,
    /// Break it down by day, week, month, project, model, editor, tool, host, member or session
    #[arg(long, value_name = "WHAT")]
    by: Option<By>,
    #[command(flatten)]
    project: ProjectArgs,
    #[command(flatten)]
    sessions: SessionArgs,
    /// The zone in which days begin, such as Europe/Paris [default: the `timezone` setting]
    #[arg(long, visible_alias = "tz", value_name = "ZONE")]
    timezone: Option<String>,
    /// With --by session, list subagents apart from the sessions that started them
    #[arg(long)]
    subagents: bool,
    /// Have the remote add up all that you may read there
    #[arg(long, conflicts_with_all = ["branch", "timezone"])]
    remote: bool,
    /// Print CSV
    #[arg(long)]
    csv: bool,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    ensure!(!(args.csv && context.json), "choose either --csv or --json");
    let keepwell = context.open()?;
    if args.of.is_some() {
        return super::memory_usage::report(context, &keepwell, args.project.named(&keepwell)?);
    }
    let zone = match &args.timezone {
        Some(name) => TimeZone::get(name)
            .ok()
            .with_context(|| format!("{name:?} is no time zone; expected one like Europe/Paris"))?,
        None => keepwell.zone(),
    };
    let query = StatsQuery {
        filter: args.sessions.filter_in(&zone, args.project.named(&keepwell)?)?,
        by: args.by,
        zone: Some(zone),
        subagents_apart: args.subagents,
    };
    let stats = if args.remote {
        keepwell.remote_stats(&query)?
    } else {
        keepwell.costs().stats(&query)?
    };
    context.print(&stats, |out| {
        if args.csv {
            return write_csv(out, args.by, &stats);
        }
        match (args.by, &stats.groups, &stats.tools) {
            _ if stats.sessions + stats.subagents == 0 => {
                writeln!(out, "No sessions. `keepwell ingest` archives new ones.")?;
                return super::sync::left_out(out, &keepwell, &query.filter);
            }
            (_, _, Some(tools)) => return tool_table(out, tools),
            (Some(by), Some(groups), _) => group_table(out, by, groups, &stats)?,
            _ => summary(out, &stats)?,
        }
        caveats(out, &stats)
    })
}

fn summary(out: &mut dyn Write, stats: &Stats) -> Result<()> {
    let Spend { requests, tokens, .. } = stats.spend;
    let mut table = Table::default().numbers([1]);
    for (label, number) in [
        ("Sessions", stats.sessions as u64),
        ("Subagents", stats.subagents as u64),
        ("Requests", requests),
        ("Input tokens", tokens.input),
        ("Output tokens", tokens.output),
        ("Cache read", tokens.cache_read),
        ("Cache write", tokens.cache_write),
    ] {
        table.row([label.into(), HumanCount(number).to_string()]);
    }
    table.row(["Cost".styled(BOLD), stats.spend.price_tag().styled(BOLD)]);
    Ok(table.write(out)?)
}

fn group_table(out: &mut dyn Write, by: By, groups: &[Group], stats: &Stats) -> Result<()> {
    let heading = by.as_str()[..1].to_uppercase() + &by.as_str()[1..];
    let headings = [&heading, "Sessions", "Input", "Output", "Cache read", "Cache write", "Cost"];
    let mut table = Table::headed(&headings).numbers(1..=6);
    let figures = |sessions: usize, spend: &Spend| {
        let tokens = spend.tokens;
        let tokens =
            [tokens.input, tokens.output, tokens.cache_read, tokens.cache_write].map(compact);
        [&[HumanCount(sessions as u64).to_string()], &tokens[..], &[spend.price_tag()]].concat()
    };
    // Where nothing has a price, the bars show tokens.
    let priced = stats.spend.cost_usd > 0.0;
    let size = |spend: &Spend| if priced { spend.cost_usd } else { spend.tokens.total() as f64 };
    let largest = groups.iter().map(|group| size(&group.spend)).fold(0.0, f64::max);
    for group in groups {
        let bar = bar(size(&group.spend), largest);
        table.row(
            [vec![label(by, group)], figures(group.sessions, &group.spend), vec![bar]].concat(),
        );
    }
    let total = [vec!["Total".into()], figures(stats.sessions, &stats.spend)].concat();
    table.row(total.iter().map(|cell| cell.styled(BOLD)));
    Ok(table.write(out)?)
}

fn label(by: By, group: &Group) -> String {
    let Some(key) = &group.key else { return "unknown".styled(DIM) };
    let name = one_line(&group.name.as_ref().unwrap_or(key).safe(), 40);
    match key.parse().ok().filter(|_| by == By::Session) {
        Some(id) => format!("{} {name}", short_id(&id).styled(ID)),
        None => name,
    }
}

fn tool_table(out: &mut dyn Write, tools: &[ToolUsage]) -> Result<()> {
    let mut table = Table::headed(&["Tool", "Sessions", "Failed", "Calls"]).numbers(1..=3);
    let most = tools.first().map_or(0, |tool| tool.calls);
    for tool in tools {
        let [sessions, failed, calls] = [tool.sessions as u64, tool.failed, tool.calls]
            .map(|number| HumanCount(number).to_string());
        table.row([
            one_line(&tool.tool.safe(), 50),
            sessions,
            failed,
            calls,
            bar(tool.calls as f64, most as f64),
        ]);
    }
    Ok(table.write(out)?)
}

/// Says what the cost leaves out.
fn caveats(out: &mut dyn Write, stats: &Stats) -> Result<()> {
    writeln!(out, "\n{}", "Cost is an estimate at API list prices.".styled(DIM))?;
    for model in &stats.unpriced {
        let name = one_line(&model.model.as_deref().unwrap_or("no model named").safe(), 60);
        let used = format!(
            "{}, {}",
            count(model.requests, "request"),
            count(model.tokens.total(), "token")
        );
        writeln!(out, "{} {name} ({used})", "unpriced:".styled(WARN))?;
    }
    if let Some(shortfall) = &stats.shortfall {
        writeln!(out, "{shortfall}")?;
    }
    if stats.sessions_without_usage > 0 {
        writeln!(
            out,
            "No usage is recorded for {}.",
            count(stats.sessions_without_usage, "session")
        )?;
    }
    if stats.spend.reported_usd > 0.0 {
        writeln!(
            out,
            "Editors that keep their own estimate report ${:.2}.",
            stats.spend.reported_usd
        )?;
    }
    Ok(())
}

fn write_csv(out: &mut dyn Write, by: Option<By>, stats: &Stats) -> Result<()> {
    if let Some(tools) = &stats.tools {
        let row = |it: &ToolUsage| {
            vec![json!(it.tool), json!(it.sessions), json!(it.calls), json!(it.failed)]
        };
        csv::row(out, ["tool", "sessions", "calls", "failed"])?;
        return Ok(tools.iter().try_for_each(|tool| csv::row(out, row(tool)))?);
    }
    let row = |key: Value, name: Value, sessions: usize, spend: &Spend| {
        let Spend { requests, tokens, unpriced_requests, unpriced_tokens, .. } = *spend;
        let counts = [
            sessions as u64,
            requests,
            tokens.input,
            tokens.output,
            tokens.cache_read,
            tokens.cache_write,
        ];
        let cost = json!(spend.cost().map(|cost| (cost * 1e6).round() / 1e6));
        let money = [cost, json!(unpriced_requests), json!(unpriced_tokens)];
        [&[key, name], &counts.map(Value::from)[..], &money].concat()
    };
    let rows: Vec<_> = match &stats.groups {
        Some(groups) => groups
            .iter()
            .map(|it| row(json!(it.key), json!(it.name), it.sessions, &it.spend))
            .collect(),
        None => vec![row(json!("total"), Value::Null, stats.sessions, &stats.spend)],
    };
    let headings = [
        by.map_or("group", By::as_str),
        "name",
        "sessions",
        "requests",
        "input",
        "output",
        "cache_read",
        "cache_write",
        "cost_usd",
        "unpriced_requests",
        "unpriced_tokens",
    ];
    csv::row(out, headings)?;
    Ok(rows.into_iter().try_for_each(|row| csv::row(out, row))?)
}

fn bar(size: f64, largest: f64) -> String {
    const PARTS: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];
    if size <= 0.0 {
        return String::new();
    }
    let eighths = (size / largest * BAR * 8.0).ceil() as usize;
    ("█".repeat(eighths / 8) + PARTS[eighths % 8]).styled(ID)
}
