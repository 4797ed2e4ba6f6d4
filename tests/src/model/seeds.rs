//! Runs a test once for each seed. `LAKEWRIGHT_SEEDS` sets how many, and `LAKEWRIGHT_SEED` replays one.

use std::io::Write;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;

/// Enough to tell one fault from several.
const MAX_FAILURES: usize = 5;
/// More than a test usually runs.
const SEEDS_BETWEEN_REPORTS: u64 = 1000;

fn variable(name: &str) -> Option<u64> {
    let text = std::env::var(name).ok()?;
    Some(text.parse().unwrap_or_else(|_| panic!("{name} must be a number, not {text:?}")))
}

/// Returns whether at least the `usual` seeds ran, so that what they cover may be asserted.
#[track_caller]
pub fn for_each_seed(usual: u64, test: impl Fn(u64) + Sync) -> bool {
    let seeds = match variable("LAKEWRIGHT_SEED") {
        Some(seed) => seed..seed + 1,
        None => 0..variable("LAKEWRIGHT_SEEDS").unwrap_or(usual),
    };
    let failed = failures(seeds.clone(), |seed| {
        test(seed);
        if (seed + 1).is_multiple_of(SEEDS_BETWEEN_REPORTS) {
            // `eprintln!` would be held back until the test ends.
            let _ = writeln!(std::io::stderr(), "seed {} of {}", seed + 1, seeds.end);
        }
    });
    assert!(
        failed.is_empty(),
        "seeds {failed:?} failed; replay with LAKEWRIGHT_SEED={}",
        failed[0]
    );
    seeds.start == 0 && seeds.end >= usual
}

/// Runs the cases on all cores, and returns the first few that panicked.
pub fn failures(cases: Range<u64>, test: impl Fn(u64) + Sync) -> Vec<u64> {
    let (cases, failed) = (Mutex::new(cases), Mutex::new(Vec::new()));
    let next = || cases.lock().unwrap().next();
    let work = || {
        while failed.lock().unwrap().len() < MAX_FAILURES
            && let Some(case) = next()
        {
            if catch_unwind(AssertUnwindSafe(|| test(case))).is_err() {
                eprintln!("that was number {case}");
                failed.lock().unwrap().push(case);
            }
        }
    };
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(work);
        }
    });
    let mut failed = failed.into_inner().unwrap();
    failed.sort_unstable();
    failed
}
