//! The values of the setting `source`. Everything else about a producer is in `sources`.

use serde::{Deserialize, Serialize};

/// The producer of a table's change files.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Source {
    #[default]
    Native,
    Dms,
    Debezium,
    Fivetran,
    Fabric,
    /// The files of `lakewright replicate`.
    Replica,
}
