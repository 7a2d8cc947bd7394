//! The reader as a service: `plils run` and `plils demo`.
//!
//! One thread runs the pipeline, which turns observations into fixes and crossings. It never waits
//! for a disk, a client or a broker: each of those is served from a bounded queue by a thread or
//! task of its own. The pipeline, the journal and history's writer read no clock, and are told the
//! time by the threads that drive them.

mod archive;
mod claim;
mod daemon;
mod deployment;
mod feed;
mod health;
pub mod http;
mod inbox;
mod journal;
mod network;
mod outputs;
mod pipeline;
mod problems;
mod reader;
mod reception;
mod reports;
mod shutdown;
mod tag_table;
#[cfg(test)]
mod tests;
mod workbench;

pub use self::claim::running_at;
pub use self::daemon::{Daemon, Outputs};
pub use self::deployment::{Deployment, Overrides};
pub use self::feed::{Observed, Update};
pub use self::outputs::mqtt::erase_retained;
pub use self::reader::Reader;
pub use self::reception::describe_gain;
pub use self::reports::{FixReport, Place};
pub use self::shutdown::{Shutdown, StopSignal};
