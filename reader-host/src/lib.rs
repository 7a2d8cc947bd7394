//! The Plils reader: everything between the positioning engine and the outside world.
//!
//! Data flows one way: bytes, observations, fixes, events, outputs. Files and devices both end at
//! observations, so a replay and a live run share every later step.
//!
//! Each layer imports only from those before it: [`ingest`], [`tracking`], [`workflows`],
//! [`service`] and [`commands`].

pub mod commands;
pub mod ingest;
pub mod service;
pub mod tracking;
pub mod workflows;
