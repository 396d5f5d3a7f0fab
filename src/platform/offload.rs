//! Moving work on large values off the node's thread.
//!
//! A large value is parsed, copied, searched and rendered at every step of its way, also inside
//! libraries. So it is the task that moves, and not each step. Wherever bytes come in, from a body,
//! a row or a reply, they are counted against the task, and once it has taken in too many it is
//! polled on other threads for the rest of its life. It holds no thread while it waits, and a task
//! with small values never leaves.

use std::future::{pending, poll_fn};
use std::ops::ControlFlow;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::task::{Context, Poll, Wake, Waker};

use futures_util::{Stream, StreamExt, stream};
use tokio::sync::{Notify, Semaphore};
use tokio::task::JoinError;
use tokio_util::task::AbortOnDropHandle;

use crate::web::trace;

/// A millisecond or two of parsing.
const HEAVY: usize = 256 << 10;

/// Each turn may hold many copies of its value.
static TURNS: Semaphore = Semaphore::const_new(4);

tokio::task_local! {
    static LOAD: Load;
}

/// What a task has taken in.
#[derive(Clone, Default)]
pub struct Load(Arc<Tally>);

#[derive(Default)]
struct Tally {
    bytes: AtomicUsize,
    has_moved: AtomicBool,
    woken: Notify,
}

impl Load {
    /// For another task to announce what it is about to send to this one.
    pub fn current() -> Self {
        LOAD.try_get().unwrap_or_default()
    }

    pub fn add(&self, bytes: usize) {
        self.0.bytes.fetch_add(bytes.min(HEAVY), Relaxed);
    }

    fn is_heavy(&self) -> bool {
        self.0.bytes.load(Relaxed) >= HEAVY
    }
}

impl Wake for Tally {
    fn wake(self: Arc<Self>) {
        self.woken.notify_one();
    }
}

/// Counts `bytes` against the current task, and tells whether it must now [`settle`].
pub fn count(bytes: usize) -> bool {
    let add = |load: &Load| {
        load.add(bytes);
        load.is_heavy() && !load.0.has_moved.load(Relaxed)
    };
    LOAD.try_with(add).unwrap_or(false)
}

/// Returns on a thread that suits all that the task has taken in.
pub async fn settle() {
    while count(0) {
        tokio::task::yield_now().await;
    }
}

/// Call this before working on `bytes` that have just come in.
pub async fn take_in(bytes: usize) {
    count(bytes);
    settle().await;
}

/// Lets `work` move. If a heavy task starts it, it is heavy from the start.
///
/// Dropped during a turn on another thread, it stops when that turn ends.
pub fn movable<F>(work: F) -> impl Future<Output = F::Output> + Send + 'static
where
    F: Future<Output: Send> + Send + 'static,
{
    let load = Load::default();
    if LOAD.try_with(Load::is_heavy) == Ok(true) {
        load.add(HEAVY);
    }
    let mut work = Box::pin(LOAD.scope(load.clone(), trace::carry(work)));
    async move {
        let while_light = poll_fn(|cx| match load.is_heavy() {
            true => Poll::Ready(None),
            false => work.as_mut().poll(cx).map(Some),
        });
        if let Some(output) = while_light.await {
            return output;
        }
        // In a task of its own. Whoever polls this may need a turn to do so, and would wait for
        // ever for one that has been granted here.
        joined(AbortOnDropHandle::new(tokio::spawn(elsewhere(work, load))).await).await
    }
}

/// Lets the work for each item move by itself.
pub fn each_movable<S>(items: S) -> impl Stream<Item = S::Item> + Send + 'static
where
    S: Stream<Item: Send> + Send + 'static,
{
    stream::unfold(Box::pin(items), |mut items| {
        movable(async move { Some((items.next().await?, items)) })
    })
}

async fn elsewhere<T: Send + 'static>(
    mut work: Pin<Box<dyn Future<Output = T> + Send>>,
    Load(tally): Load,
) -> T {
    tally.has_moved.store(true, Relaxed);
    loop {
        let (turn, waker) = (TURNS.acquire().await, Waker::from(tally.clone()));
        let polled = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            match work.as_mut().poll(&mut Context::from_waker(&waker)) {
                Poll::Ready(output) => ControlFlow::Break(output),
                Poll::Pending => ControlFlow::Continue(work),
            }
        });
        work = match joined(polled.await).await {
            ControlFlow::Break(output) => return output,
            ControlFlow::Continue(work) => work,
        };
        tally.woken.notified().await;
    }
}

async fn joined<T>(outcome: Result<T, JoinError>) -> T {
    match outcome.map_err(JoinError::try_into_panic) {
        Ok(output) => output,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down.
        Err(Err(_)) => pending().await,
    }
}

#[cfg(test)]
mod tests {
    use std::thread;
    use std::time::Duration;

    use futures_util::future::join;
    use tokio::sync::oneshot;

    use super::*;

    #[tokio::test]
    async fn a_task_moves_once_it_is_heavy_and_takes_what_it_starts_along() {
        let home = thread::current().id();
        let is_home = move || thread::current().id() == home;
        let task = async move {
            take_in(HEAVY - 1).await;
            assert!(is_home());
            let more = async || {
                take_in(1).await;
                is_home()
            };
            assert_eq!(join(more(), more()).await, (false, false));
            tokio::time::sleep(Duration::from_millis(1)).await;
            let started = tokio::spawn(movable(async move { is_home() }));
            started.await.unwrap() || is_home()
        };
        assert!(!movable(task).await);
    }

    #[tokio::test]
    async fn moved_tasks_hold_no_turn_while_they_wait_and_can_be_stopped() {
        let mut waiting = Vec::new();
        for _ in 0..20 {
            let ((moved, has_moved), (life, ended)) =
                (oneshot::channel(), oneshot::channel::<()>());
            let task = tokio::spawn(movable(async move {
                take_in(HEAVY).await;
                let _held = (life, moved.send(()));
                pending::<()>().await;
            }));
            has_moved.await.unwrap();
            waiting.push((task, ended));
        }
        for (task, ended) in waiting {
            task.abort();
            assert!(ended.await.is_err());
        }
    }
}
