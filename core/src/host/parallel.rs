//! Maps items in parallel. Results keep their order, and the first error in that order wins.

use std::ops::ControlFlow;
use std::sync::{Mutex, PoisonError, mpsc};

use rayon::prelude::*;
use tracing::Span;

use crate::Result;

/// For work that is bound by the CPU, on the shared pool unless there is to be one thread.
pub fn on_cores<T: Send, U: Send>(
    threads: usize,
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> Result<U> + Send + Sync,
) -> Result<Vec<U>> {
    let items: Vec<T> = items.into_iter().collect();
    if threads == 1 || items.len() < 2 {
        return items.into_iter().map(work).collect();
    }
    let span = Span::current();
    let work = |item| span.in_scope(|| work(item));
    let results: Vec<Result<U>> = items.into_par_iter().with_max_len(1).map(work).collect();
    results.into_iter().collect()
}

/// For work that may block, on the calling thread and on others of its own. No item is begun after
/// an error.
pub fn on_threads<T: Send, U: Send>(
    threads: usize,
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> Result<U> + Sync,
) -> Result<Vec<U>> {
    let items: Vec<_> = items.into_iter().enumerate().collect();
    let (threads, queue) = (threads.min(items.len()), Mutex::new(items.into_iter()));
    let queue = || queue.lock().unwrap_or_else(PoisonError::into_inner);
    let next = || queue().next();
    let work_through = || {
        let done = std::iter::from_fn(next).map(|(number, item)| {
            (number, work(item).inspect_err(|_| *queue() = Vec::new().into_iter()))
        });
        done.collect::<Vec<_>>()
    };
    let span = Span::current();
    let mut results = std::thread::scope(|scope| {
        let others: Vec<_> =
            (1..threads).map(|_| scope.spawn(|| span.in_scope(work_through))).collect();
        let mut results = work_through();
        for other in others {
            results.extend(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results
    });
    results.sort_by_key(|(number, _)| *number);
    results.into_iter().map(|(_, result)| result).collect()
}

/// Runs `produce` on a thread of its own, and `sink` on the calling one.
pub fn pipeline<T: Send>(
    ahead: usize,
    produce: impl FnOnce(&mut dyn FnMut(T) -> Result<ControlFlow<()>>) -> Result<()> + Send,
    sink: &mut dyn FnMut(T) -> Result<ControlFlow<()>>,
) -> Result<()> {
    std::thread::scope(|scope| {
        let (sender, items) = mpsc::sync_channel(ahead);
        scope.spawn(move || {
            let mut send = |item| {
                Ok(sender.send(Ok(item)).map_or(ControlFlow::Break(()), ControlFlow::Continue))
            };
            if let Err(error) = produce(&mut send) {
                // If the sink has stopped, it never asked for the item at fault.
                let _ = sender.send(Err(error));
            }
        });
        for item in items {
            if sink(item?)?.is_break() {
                break;
            }
        }
        Ok(())
    })
}
