//! Reverting a thread leaves its file alone, and starts another that refers to a part of it.

use std::collections::BTreeMap;
use std::io::BufRead;
use std::path::{Path, PathBuf};

use keepwell_model::Time;
use serde::Deserialize;
use serde_json::Value;

use crate::open_log;
use crate::support::json;

/// The time of the last line that the rollout at `path` keeps of its thread's other `files`.
pub(super) fn kept_until(
    path: &Path,
    thread: &str,
    files: &BTreeMap<String, PathBuf>,
) -> Option<Time> {
    #[derive(Deserialize)]
    struct Line {
        ordinal: u64,
        timestamp: Value,
    }
    let header: Value = json::parse(&lines(path)?.find(|line| !line.trim().is_empty())?).ok()?;
    let base = &header["payload"]["history_base"];
    let (rollout, end) = (base["thread_id"].as_str()?, base["end_ordinal_exclusive"].as_u64()?);
    let file = files.get(if rollout == thread { "" } else { rollout }).filter(|it| *it != path)?;
    let numbered = lines(file)?.filter_map(|line| json::parse::<Line>(&line).ok());
    json::time(&numbered.take_while(|line| line.ordinal < end).last()?.timestamp)
}

fn lines(path: &Path) -> Option<impl Iterator<Item = String>> {
    let lines = open_log(path).ok()?.split(b'\n').map_while(Result::ok);
    Some(lines.map(|line| encoding_rs::UTF_8.decode(&line).0.into_owned()))
}
