//! A progress bar on stderr, drawn only where that is a terminal.

use std::sync::Mutex;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use keepwell_core::{Progress, Stage};

/// Runs `work`, showing the progress that it reports.
pub(crate) fn with_progress<T>(work: impl FnOnce(&(dyn Fn(Progress) + Sync)) -> T) -> T {
    let shown: Mutex<Option<(Stage, ProgressBar)>> = Mutex::default();
    work(&|Progress { stage, done, total }| {
        let Ok(mut shown) = shown.lock() else { return };
        shown.take_if(|(earlier, _)| *earlier != stage);
        let (_, bar) = shown.get_or_insert_with(|| (stage, bar_for(stage)));
        bar.update(|state| {
            state.set_len(total);
            state.set_pos(done);
        });
    })
}

fn bar_for(stage: Stage) -> ProgressBar {
    let template = match stage {
        Stage::Waiting => "waiting for another ingest or sync to finish",
        Stage::Reading | Stage::Downloading => {
            "{msg:10} {bar:30} {decimal_bytes} of {decimal_total_bytes}"
        }
        _ => "{msg:10} {bar:30} {human_pos} of {human_len}",
    };
    let style = ProgressStyle::with_template(template).expect("the templates are valid");
    ProgressBar::no_length()
        .with_style(style)
        .with_message(stage.as_str())
        .with_finish(ProgressFinish::AndClear)
}
