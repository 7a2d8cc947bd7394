//! `plils run` as a service, on pseudo-terminals and against a broker that the tests start.

mod access;
mod alerts;
mod anchors;
mod backup;
mod broker;
mod feeding;
mod floors;
mod history;
mod home_assistant;
mod inputs;
mod links;
mod network;
mod outputs;
mod page;
pub mod rig;
mod scanners;
mod site_changes;
mod usage;
mod webhooks;
mod yard;
