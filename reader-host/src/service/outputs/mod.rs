//! Where fixes, events and observations go, apart from history and HTTP.

pub mod baseline;
pub mod mqtt;
pub mod printer;
pub mod recorder;
pub mod webhooks;
