//! Indoor positioning: observations in, fixes out.
