//! The set-up, survey and training that a running reader does for its page.
//!
//! The reader holds all of their state, and a page only shows it. So a phone that sleeps loses
//! nothing, and any number of pages agree. Asking for that state never waits for the disk.

mod editing;
mod surveying;
mod trainer;
mod walk;

pub use self::surveying::{Chart, SurveyStatus, Surveying};
pub use self::trainer::{ModelStatus, Trainer};
pub use self::walk::{WalkStatus, Walker};
