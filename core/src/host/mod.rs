//! What the machine lends to a step: time, randomness, memory, disk and cores.
//!
//! All of it is passed in, so that a seed replays a run.

mod parallel;
mod requests;

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, Utc};
use tempfile::TempDir;
use uuid::Uuid;

pub(crate) use self::parallel::on_threads;
pub(crate) use self::requests::Requests;
use crate::Result;
use crate::error::Doing;
use crate::storage::{Store, StoreOptions};

/// What a task may hold at worst.
pub(crate) const TASK_MEMORY_BYTES: usize = 128 << 20;

#[derive(Clone)]
pub struct Host {
    pub clock: Arc<dyn Fn() -> DateTime<Utc> + Send + Sync>,
    /// Draws the ids of plans and the names of files.
    pub ids: Arc<dyn Fn() -> Uuid + Send + Sync>,
    pub sleep: Arc<dyn Fn(Duration) + Send + Sync>,
    pub progress: Arc<dyn Fn(Progress) + Send + Sync>,
    /// What a step may hold. Buffers take fixed shares of it, and spill beyond them.
    pub memory_bytes: usize,
    /// With 1, a step makes every storage call from the thread that called it, in a fixed order.
    /// With more, requests to a remote store overlap by a bound that does not depend on this.
    pub threads: usize,
    /// The folder under which steps make their scratch folders.
    pub scratch: PathBuf,
    /// What a step may keep under `scratch`.
    pub disk_bytes: u64,
}

/// How far a run has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// A phase of `total` units begins, and the one before it is over.
    Begin {
        phase: &'static str,
        total: u64,
    },
    Advance(u64),
}

impl Host {
    /// This machine, with its real clock and all its cores. One with a single core still gets two
    /// threads, so that its requests overlap.
    pub fn local(memory_bytes: usize, scratch: PathBuf) -> Self {
        let free_bytes = rustix::fs::statvfs(&scratch)
            .map_or(u64::MAX, |disk| disk.f_bavail.saturating_mul(disk.f_frsize));
        Self {
            clock: Arc::new(Utc::now),
            ids: Arc::new(Uuid::new_v4),
            sleep: Arc::new(std::thread::sleep),
            progress: Arc::new(|_| {}),
            memory_bytes,
            threads: std::thread::available_parallelism().map_or(1, usize::from).max(2),
            scratch,
            disk_bytes: free_bytes / 10 * 9,
        }
    }

    pub fn now(&self) -> DateTime<Utc> {
        (self.clock)()
    }

    /// The time until the deadline of `options`, by this host's clock. It is zero once the deadline
    /// has passed, and `None` if there is none.
    pub fn time_left(&self, options: &StoreOptions) -> Option<Duration> {
        options.deadline.and_then(|_| options.time_left(self.now()))
    }

    /// How many tasks may share this host at once.
    pub(crate) fn task_slots(&self) -> usize {
        self.threads.min(self.memory_bytes / TASK_MEMORY_BYTES).max(1)
    }

    /// How many pieces of work that mostly wait for `store` may run at once.
    pub(crate) fn requests(&self, store: &dyn Store) -> Requests {
        Requests::new(self.threads, self.memory_bytes, store.local_path("").is_none())
    }

    /// What each of so many workers may use. It reports no progress, since they would all at once.
    pub(crate) fn share(&self, workers: usize) -> Self {
        Self {
            progress: Arc::new(|_| {}),
            memory_bytes: self.memory_bytes / workers,
            disk_bytes: self.disk_bytes / workers as u64,
            ..self.clone()
        }
    }

    pub(crate) fn new_id(&self) -> Uuid {
        (self.ids)()
    }

    /// A random number, drawn as ids are.
    pub(crate) fn seed(&self) -> u64 {
        let (high, low) = self.new_id().as_u64_pair();
        high ^ low
    }

    pub(crate) fn report(&self, progress: Progress) {
        (self.progress)(progress);
    }

    /// A fresh folder, removed when the value is dropped.
    pub(crate) fn scratch_folder(&self) -> Result<TempDir> {
        tempfile::Builder::new()
            .prefix("lakewright-")
            .tempdir_in(&self.scratch)
            .doing(format_args!("making a scratch folder in {}", self.scratch.display()))
    }

    /// Maps `items` on all cores. Results keep their order, and the first error in that order wins.
    pub(crate) fn map<T: Send, U: Send>(
        &self,
        items: impl IntoIterator<Item = T>,
        work: impl Fn(T) -> Result<U> + Send + Sync,
    ) -> Result<Vec<U>> {
        parallel::on_cores(self.threads, items, work)
    }

    /// Hands what `produce` gives to `sink`, until that says to stop. The producer has a thread of its
    /// own, and may be so many items `ahead`.
    pub(crate) fn pipeline<T: Send>(
        &self,
        ahead: usize,
        produce: impl FnOnce(&mut dyn FnMut(T) -> Result<ControlFlow<()>>) -> Result<()> + Send,
        sink: &mut dyn FnMut(T) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        if self.threads <= 1 { produce(sink) } else { parallel::pipeline(ahead, produce, sink) }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Instant;

    use chrono::TimeDelta;

    use super::*;

    #[test]
    fn a_deadline_draws_near_by_the_hosts_clock() {
        let after = |minutes| Host {
            clock: Arc::new(move || DateTime::UNIX_EPOCH + TimeDelta::minutes(minutes)),
            ..Host::local(0, PathBuf::new())
        };
        let mut options = StoreOptions::default();
        assert_eq!(after(0).time_left(&options), None);

        options.deadline = Some(Instant::now() + Duration::from_hours(1));
        let at_first = after(0).time_left(&options).unwrap();
        assert!(at_first > Duration::from_mins(50) && at_first <= Duration::from_hours(1));
        assert_eq!(after(10).time_left(&options.clone()), Some(at_first - Duration::from_mins(10)));
        assert_eq!(after(61).time_left(&options), Some(Duration::ZERO));

        options.deadline = Some(Instant::now() + Duration::from_hours(2));
        assert!(after(61).time_left(&options).unwrap() > Duration::from_hours(1));
    }
}
