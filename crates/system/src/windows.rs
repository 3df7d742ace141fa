//! What to ask of Windows, apart from the asking. The constants have Microsoft's names.

use std::io;
use std::time::Duration;

const CREATE_NEW_PROCESS_GROUP: u32 = 0x0000_0200;
const CREATE_BREAKAWAY_FROM_JOB: u32 = 0x0100_0000;
const CREATE_NO_WINDOW: u32 = 0x0800_0000;

const ERROR_ACCESS_DENIED: i32 = 5;
const ERROR_SHARING_VIOLATION: i32 = 32;
const ERROR_DIR_NOT_EMPTY: i32 = 145;
const ERROR_USER_MAPPED_FILE: i32 = 1224;

/// Pauses double from 1 ms, so this many take two seconds in all.
const MAX_PAUSES: u32 = 11;

/// The search for handles ends here, should one that was counted not answer.
const MAX_HANDLE: usize = 1 << 18;

/// How to start a child. It shares its parent's console, and without one would open a window.
pub(crate) fn child_flags(parent_has_console: bool) -> u32 {
    if parent_has_console { 0 } else { CREATE_NO_WINDOW }
}

/// Has `spawn` start a process outside its parent's job, or within it if the job forbids leaving.
///
/// It gets a console that has no window. With `DETACHED_PROCESS` it would have none at all, and
/// every program that it ran would open one.
pub(crate) fn detach<T>(mut spawn: impl FnMut(u32) -> io::Result<T>) -> io::Result<T> {
    let flags = CREATE_NO_WINDOW | CREATE_NEW_PROCESS_GROUP;
    match spawn(flags | CREATE_BREAKAWAY_FROM_JOB) {
        Err(error) if error.raw_os_error() == Some(ERROR_ACCESS_DENIED) => spawn(flags),
        outcome => outcome,
    }
}

/// What follows `cmd` for it to run a line. It knows no `\"`, and with `/S` takes off just the
/// outer quotes.
pub(crate) fn cmd_arguments(line: &str) -> String {
    format!("/D /S /C \"{line}\"")
}

/// Tries a change to a file again for as long as it fails in a way that its being open explains.
pub(crate) fn retry_while_in_use(
    mut change: impl FnMut() -> io::Result<()>,
    mut pause: impl FnMut(Duration),
) -> io::Result<()> {
    const IN_USE: [i32; 4] =
        [ERROR_ACCESS_DENIED, ERROR_SHARING_VIOLATION, ERROR_DIR_NOT_EMPTY, ERROR_USER_MAPPED_FILE];
    for round in 0..MAX_PAUSES {
        match change() {
            Err(error) if error.raw_os_error().is_some_and(|code| IN_USE.contains(&code)) => {
                pause(Duration::from_millis(1 << round));
            }
            outcome => return outcome,
        }
    }
    change()
}

/// Offers `visit` the values that a handle can have, until it has recognised `count` of them.
pub(crate) fn each_handle(count: u32, mut visit: impl FnMut(usize) -> bool) {
    let values = (4..MAX_HANDLE).step_by(4);
    values.filter(|&value| visit(value)).take(count as usize).for_each(drop);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn failure(code: i32) -> io::Result<()> {
        Err(io::Error::from_raw_os_error(code))
    }

    #[test]
    fn no_child_opens_a_window() {
        assert_eq!([true, false].map(child_flags), [0, 0x0800_0000]);
    }

    #[test]
    fn a_detached_process_leaves_its_job_if_it_may() {
        let tries = |first: fn() -> io::Result<()>| {
            let mut tried = Vec::new();
            let outcome = detach(|flags| {
                tried.push(flags);
                if tried.len() == 1 { first() } else { Ok(()) }
            });
            (tried, outcome.is_ok())
        };
        assert_eq!(tries(|| Ok(())), (vec![0x0900_0200], true));
        assert_eq!(tries(|| failure(5)), (vec![0x0900_0200, 0x0800_0200], true));
        assert_eq!(tries(|| failure(2)), (vec![0x0900_0200], false));
    }

    #[test]
    fn cmd_is_given_quotes_unescaped() {
        assert_eq!(
            cmd_arguments(r#""C:\My Tools\tell.exe" "a b""#),
            r#"/D /S /C ""C:\My Tools\tell.exe" "a b"""#
        );
    }

    #[test]
    fn only_a_file_in_use_is_waited_for_and_not_for_long() {
        let waits = |code, times: usize| {
            let (mut failures, mut waited) = (0..times, Duration::ZERO);
            let change = || failures.next().map_or(Ok(()), |_| failure(code));
            let outcome = retry_while_in_use(change, |pause| waited += pause);
            (outcome.err().and_then(|error| error.raw_os_error()), waited.as_millis())
        };
        assert_eq!(waits(32, 0), (None, 0));
        assert_eq!(waits(1224, 3), (None, 7));
        assert_eq!(waits(32, usize::MAX), (Some(32), 2047));
        assert_eq!(waits(112, 1), (Some(112), 0), "a full disk");
    }

    #[test]
    fn every_handle_is_found_however_far_apart_and_the_search_ends() {
        let open = [4, 0x1c, 0x2a40];
        for (count, last) in [(3, 0x2a40), (4, MAX_HANDLE - 4)] {
            let mut offered = Vec::new();
            each_handle(count, |value| {
                offered.push(value);
                open.contains(&value)
            });
            assert!(open.iter().all(|handle| offered.contains(handle)));
            assert_eq!(offered.last(), Some(&last));
        }
    }
}
