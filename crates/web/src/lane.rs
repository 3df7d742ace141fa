//! Each member's share of the server.

use std::sync::Arc;
use std::thread;

use tokio::sync::Semaphore;

use crate::problem::{Code, Problem, Result};

/// The bounds of how many of one member's requests run at once, which is two for each core.
const WIDTH: (usize, usize) = (4, 16);

/// Where one member's requests wait for their turn, in the order in which they came.
///
/// Whatever they cost, they hold up nobody else's, and take only so many threads.
#[derive(Clone)]
pub(crate) struct Lane(Arc<Semaphore>);

impl Default for Lane {
    fn default() -> Self {
        let cores = thread::available_parallelism().map_or(1, usize::from);
        Self(Arc::new(Semaphore::new((2 * cores).clamp(WIDTH.0, WIDTH.1))))
    }
}

impl Lane {
    /// Runs `work` in its turn. Once begun it keeps its place, even if the client hangs up.
    pub(crate) async fn run<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Result<T> {
        let turn = self.0.clone().acquire_owned().await;
        let turn = turn.map_err(|closed| Problem::new(Code::Internal, closed.to_string()))?;
        tokio::spawn(async move {
            let _turn = turn;
            work.await
        })
        .await?
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    #[test]
    fn a_full_lane_holds_up_no_other_and_is_not_freed_by_hanging_up() {
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let (busy, begun) = (Lane::default(), Arc::new(AtomicUsize::new(0)));
        let width = busy.0.available_permits();
        runtime.block_on(async {
            for _ in 0..100 {
                let (busy, begun) = (busy.clone(), begun.clone());
                let endless = async move {
                    begun.fetch_add(1, Ordering::Relaxed);
                    std::future::pending::<Result<()>>().await
                };
                let request = tokio::spawn(async move { busy.run(endless).await });
                assert!(Lane::default().run(async { Ok(()) }).await.is_ok());
                request.abort();
            }
        });
        assert_eq!(begun.load(Ordering::Relaxed), width);
    }
}
