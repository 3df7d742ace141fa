//! A second thread for the few milliseconds of a search, which would not repay a pool.

use std::panic::resume_unwind;
use std::sync::Mutex;
use std::{iter, thread};

/// Does two jobs at once, if there are two.
pub(crate) fn beside<A: Send, B>(
    other: Option<impl FnOnce() -> A + Send>,
    own: impl FnOnce() -> B,
) -> (Option<A>, B) {
    thread::scope(|threads| {
        let (other, own) = (other.map(|job| threads.spawn(job)), own());
        (other.map(|job| job.join().unwrap_or_else(|panic| resume_unwind(panic))), own)
    })
}

/// What `work` makes of each item, in order. If the work `is_much`, two threads share it.
pub(crate) fn map<T: Send, R: Send>(
    items: impl IntoIterator<Item = T, IntoIter: Send>,
    is_much: bool,
    work: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    let queue = Mutex::new(items.into_iter().enumerate());
    let take_all = || {
        let next = || queue.lock().ok()?.next();
        iter::from_fn(next).map(|(place, item)| (place, work(item))).collect::<Vec<_>>()
    };
    let (other, mut done) = beside(is_much.then_some(take_all), take_all);
    done.extend(other.into_iter().flatten());
    done.sort_by_key(|(place, _)| *place);
    done.into_iter().map(|(_, result)| result).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shared_work_keeps_its_order() {
        let slow_square = |number: u32| {
            thread::yield_now();
            number * number
        };
        assert_eq!(map(0..2_000, true, slow_square), Vec::from_iter((0..2_000).map(slow_square)));
    }
}
