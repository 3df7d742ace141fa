//! `keepwell stats`

use std::io::Write;

use anyhow::{Context as _, Result, ensure};
use indicatif::HumanCount;
use jiff::tz::TimeZone;
use keepwell_core::model::figures::compact;
use keepwell_core::model::text::one_line;
use keepwell_core::{
    By, Group, Outline, PlanUse, Spend, Stats, StatsQuery, ToolUsage, Uncounted, editor_name,
};
use serde_json::{Value, json};

use crate::context::Context;
use crate::filters::{ProjectArgs, SessionArgs};
use crate::output::{BOLD, DIM, ID, Styled, Table, WARN, count, csv, short_id, when};

/// The width of the longest bar, in columns.
const BAR: f64 = 16.0;

const ESTIMATE: &str = "Cost is an estimate at API list prices.";

/// Add up tokens and their cost at list prices, over all projects unless one is named
#[derive(clap::Args)]
#[command(after_help = "Example: keepwell stats --by week")]
pub(crate) struct Args {
    /// `memory` for how memories have grown and been read instead
    #[arg(value_parser = ["memory"], conflicts_with_all = ["by", "csv", "SessionArgs"])]
    of: Option<String>,
    /// Break it down by day, week, month, window, project, branch, model, editor, tool, host, member or session
    #[arg(long, value_name = "WHAT")]
    by: Option<By>,
    #[command(flatten)]
    change: super::blame::ChangeArgs,
    #[command(flatten)]
    project: ProjectArgs,
    #[command(flatten)]
    sessions: SessionArgs,
    /// Only requests to this model
    #[arg(long, value_name = "NAME", conflicts_with_all = ["of", "remote"])]
    model: Option<String>,
    /// Only sessions that called this tool
    #[arg(long, value_name = "NAME", conflicts_with_all = ["of", "remote"])]
    tool: Option<String>,
    /// One session's cost, by subagent and by prompt
    #[arg(long, value_name = "ID")]
    #[arg(conflicts_with_all = ["of", "by", "model", "tool", "remote", "csv", "project", "SessionArgs"])]
    session: Option<String>,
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

/// What is printed as JSON.
#[derive(serde::Serialize)]
struct Report<'a> {
    #[serde(flatten)]
    stats: &'a Stats,
    #[serde(flatten)]
    uncounted: Option<Uncounted>,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    ensure!(!(args.csv && context.json), "choose either --csv or --json");
    let keepwell = context.open()?;
    if args.of.is_some() {
        return super::memory_usage::report(context, &keepwell, args.project.named(&keepwell)?);
    }
    if let Some(id) = &args.session {
        let session = keepwell.find_session(id)?;
        let outline = keepwell.costs().outline(&session, session.epoch)?;
        return context.print(&outline, |out| session_tables(out, &outline));
    }
    if let Some(revision) = args.change.revision() {
        ensure!(
            args.by.is_none() && !args.csv && !args.remote,
            "--commit and --pr give one total, without --by, --csv or --remote"
        );
        let filter = args.sessions.filter(&keepwell, args.project.named(&keepwell)?)?;
        return super::blame::report_cost(context, &keepwell, revision, &filter);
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
        zone: Some(zone.clone()),
        subagents_apart: args.subagents,
        model: args.model.clone(),
        tool: args.tool.clone(),
        ..StatsQuery::default()
    };
    let stats = if args.remote {
        keepwell.remote_stats(&query)?
    } else {
        keepwell.costs().stats(&query)?
    };
    let by_member = args.by == Some(By::Member);
    let is_teams = args.remote && (by_member || !query.takes_totals());
    let uncounted = is_teams.then(|| keepwell.uncounted(&query)).transpose()?;
    let uncounted = uncounted.filter(|it| by_member || !it.lines().is_empty());
    uncounted.iter().flat_map(Uncounted::lines).for_each(|line| context.note(line));
    context.print(&Report { stats: &stats, uncounted }, |out| {
        if args.csv {
            return write_csv(out, args.by, &stats);
        }
        match (args.by, &stats.groups, &stats.tools) {
            _ if stats.sessions + stats.subagents == 0 => {
                writeln!(out, "No sessions. `keepwell ingest` archives new ones.")?;
                return super::sync::left_out(out, &keepwell, &query.filter);
            }
            (_, _, Some(tools)) => return tool_table(out, tools),
            (Some(by), Some(groups), _) => group_table(out, by, groups, &stats, &zone)?,
            _ => summary(out, &stats)?,
        }
        if let Some((change, before)) = stats.change().zip(stats.before.as_ref()) {
            let [since, until] = [before.since, before.until].map(|it| when(Some(it), &zone));
            writeln!(out, "\nChange: {change}, {since} to {until}")?;
        }
        if let Some(current) = &stats.current {
            plans(out, current, &zone)?;
        }
        caveats(out, &stats)
    })
}

fn summary(out: &mut dyn Write, stats: &Stats) -> Result<()> {
    let Spend { requests, tokens, .. } = stats.spend;
    let mut table = Table::default().numbers([1]);
    for (label, number) in [
        ("Sessions", stats.sessions as u64),
        ("Their subagents", stats.subagents as u64),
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

fn group_table(
    out: &mut dyn Write,
    by: By,
    groups: &[Group],
    stats: &Stats,
    zone: &TimeZone,
) -> Result<()> {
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
            [vec![label(by, group, zone)], figures(group.sessions, &group.spend), vec![bar]]
                .concat(),
        );
    }
    let total = [vec!["Total".into()], figures(stats.sessions, &stats.spend)].concat();
    table.row(total.iter().map(|cell| cell.styled(BOLD)));
    Ok(table.write(out)?)
}

/// Where each editor's plan stands now.
fn plans(out: &mut dyn Write, current: &[PlanUse], zone: &TimeZone) -> Result<()> {
    if current.iter().all(|plan| plan.window.is_none()) {
        writeln!(out, "\nNo window is open.")?;
    }
    for PlanUse { editor, window, limits, .. } in current {
        writeln!(out, "\n{}", format!("{} now", editor_name(editor)).styled(BOLD))?;
        if let Some(window) = window {
            writeln!(out, "  {}\n  {}", window.summary(zone), window.pace())?;
        }
        for limit in limits {
            let as_of = format!("(as of {})", when(Some(limit.as_of), zone));
            writeln!(out, "  {} {}", limit.summary(zone), as_of.styled(DIM))?;
        }
    }
    Ok(())
}

/// One session's cost, divided in the two ways that each add up to it.
fn session_tables(out: &mut dyn Write, outline: &Outline) -> Result<()> {
    let row = |name: String, spend: &Spend| {
        [
            name,
            HumanCount(spend.requests).to_string(),
            compact(spend.tokens.total()),
            spend.price_tag(),
        ]
    };
    let named =
        |id: String, words: &str| format!("{} {}", id.styled(ID), one_line(&words.safe(), 60));
    let prompts = outline.exchanges.iter();
    let mut prompts: Vec<_> =
        prompts.map(|it| row(named(format!("#{}", it.turn), &it.opening), &it.spend)).collect();
    if outline.rest.requests > 0 {
        prompts.push(row("Outside these prompts".into(), &outline.rest));
    }
    let subagents = outline
        .subagents
        .iter()
        .map(|it| row(named(short_id(&it.id).into(), &it.title), &it.spend));
    let agents = std::iter::once(row("The session itself".into(), &outline.own)).chain(subagents);

    let mut tables = vec![("Prompt", prompts)];
    tables.extend((!outline.subagents.is_empty()).then(|| ("Agent", agents.collect())));
    for (heading, rows) in tables {
        let mut table = Table::headed(&[heading, "Requests", "Tokens", "Cost"]).numbers(1..=3);
        for row in rows {
            table.row(row);
        }
        table.row(row("Total".into(), &outline.spend).map(|cell| cell.styled(BOLD)));
        table.write(out)?;
        writeln!(out)?;
    }
    writeln!(out, "{}", ESTIMATE.styled(DIM))?;
    if let Some(shortfall) = outline.spend.shortfall() {
        writeln!(out, "{shortfall}")?;
    }
    Ok(())
}

fn label(by: By, group: &Group, zone: &TimeZone) -> String {
    if let Some(window) = &group.window {
        let (start, end) = (when(Some(window.start), zone), window.end.local(zone).strftime("%R"));
        let limits =
            window.limits.iter().map(|it| format!(", {} {:.0}%", it.name(), it.used_percent));
        return format!(
            "{start}–{end} {}{}",
            editor_name(&window.editor).safe(),
            limits.collect::<String>()
        );
    }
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
    let counted = if stats.subagents > 0 {
        " Subagents add to it, and are not counted as sessions."
    } else {
        ""
    };
    writeln!(out, "\n{}", format!("{ESTIMATE}{counted}").styled(DIM))?;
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
