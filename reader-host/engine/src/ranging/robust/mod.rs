//! `robust`: the default method for ranges.
//!
//! A range is modelled as the sum of
//!
//! - the distance from the tag, whose height is roughly known, to the anchor;
//! - a bias that a survey can measure ([`calibration`]);
//! - an offset of the tag's own, from its antenna delay, which is estimated with its position;
//! - an error that depends on the place and so does not average out ([`radius`]);
//! - jitter, and now and then something far too long, or more rarely too short ([`loss`]).
//!
//! [`search`] solves one round alone. [`track`] follows a tag through many with the Kalman
//! [`filter`], and checks itself against the search. A running locator also watches for anchors
//! that are not where they are listed ([`audit`]).
//!
//! The constants were chosen with the results on three real sites in view. Each one's comment says
//! what it is for, and only some have been measured alone.

pub mod audit;
pub mod calibration;
mod consistency;
mod filter;
pub mod loss;
pub mod model;
mod radius;
pub mod round;
pub mod search;
pub mod track;
pub mod training;
