//! How memory is used: its growth, and what has been served of it.

use std::collections::BTreeMap;

use jiff::ToSpan;
use jiff::civil::Date;
use keepwell_store::MemoryFilter;
use keepwell_workspace::{Reads, UsageLog};
use serde::Serialize;

use crate::{Memories, Result};

/// How memory has been used.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct MemoryUsage {
    /// How many memories are current.
    pub memories: usize,
    /// How many of those were first saved in each week, by its Monday.
    pub weeks: BTreeMap<Date, usize>,
    /// How many concern each subsystem.
    pub subsystems: BTreeMap<String, usize>,
    /// How the store has been read.
    #[serde(flatten)]
    pub reads: Reads,
}

impl Memories<'_> {
    /// How the memories that pass a filter have grown, and how the store has been read.
    pub fn usage(&self, filter: &MemoryFilter) -> Result<MemoryUsage> {
        let (memories, zone) = (self.all_memories(filter)?, self.workspace.zone());
        let reads = UsageLog::new(self.workspace).reads();
        let mut usage = MemoryUsage { memories: memories.len(), reads, ..MemoryUsage::default() };
        for memory in memories {
            let day = memory.created.local(&zone).date();
            let monday = day.saturating_sub(day.weekday().to_monday_zero_offset().days());
            *usage.weeks.entry(monday).or_default() += 1;
            let subsystem = memory.note.subsystem.unwrap_or_else(|| "general".into());
            *usage.subsystems.entry(subsystem).or_default() += 1;
        }
        Ok(usage)
    }
}
