//! The jobs that people do to a site, whether from the terminal or from the page.

pub mod backup;
pub mod boards;
pub mod companion;
pub mod floor;
pub mod naming;
pub mod placing;
pub mod planning;
pub mod report;
pub mod setup;
pub mod shift;
pub mod simulation;
pub mod survey;
pub mod training;
