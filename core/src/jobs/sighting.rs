//! What a sync saw in the landing folder, which its plan hands on to its report.

use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::landing::{Contents, Listed};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Sighting {
    pub listed: Listed,
    /// When the oldest of the files that waited had landed.
    pub waiting_since: Option<DateTime<Utc>>,
    /// The one of the warnings that holds only until the landing folder is listed again.
    pub provisional_warning: Option<String>,
    /// A file that is held may be whole by then, with no event to say so.
    pub look_again: Option<Duration>,
    /// Whether another sync of the same listing would have nothing to do, and nothing to say.
    pub leaves_nothing: bool,
    /// The listing, for the next batch. It is not stored: beside a plan that is large enough for that,
    /// a new listing costs little.
    #[serde(skip)]
    pub reusable: Option<Arc<Contents>>,
}
