//! Averaging over seeded runs, and printing the outcome as Markdown.

use anyhow::Result;
use rayon::prelude::*;

/// The outcome of `run` for each seed from 1 to `runs`, in that order.
pub fn each_seed<T: Send>(runs: u64, run: impl Fn(u64) -> Result<T> + Sync) -> Result<Vec<T>> {
    (1..=runs).into_par_iter().map(&run).collect()
}

pub fn mean<T>(runs: &[T], value: impl Fn(&T) -> f64) -> f64 {
    runs.iter().map(value).sum::<f64>() / runs.len() as f64
}

pub fn least<T>(runs: &[T], value: impl Fn(&T) -> f64) -> f64 {
    runs.iter().map(value).fold(f64::INFINITY, f64::min)
}

pub fn most<T>(runs: &[T], value: impl Fn(&T) -> f64) -> f64 {
    runs.iter().map(value).fold(f64::NEG_INFINITY, f64::max)
}

/// Starts a table whose `columns` are separated by ` | `.
pub fn heading(columns: &str) {
    let rule = " --- |".repeat(columns.split('|').count());
    println!("| {columns} |\n|{rule}");
}
