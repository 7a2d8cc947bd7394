//! The table in which `evaluate` and `compare` print accuracy.

use std::io::{self, Write};

use plils_engine::Accuracy;

/// Prints a row for each labelled accuracy, under a first column called `heading`.
pub fn print(heading: &str, rows: &[(String, Accuracy)]) -> io::Result<()> {
    let labels = rows
        .iter()
        .map(|(label, _)| label.as_str())
        .chain([heading]);
    let width = labels
        .map(|label| label.chars().count())
        .max()
        .unwrap_or_default();
    let mut out = io::stdout().lock();
    writeln!(
        out,
        "{heading:width$}  observations    fixes   mean_m  median_m    p90_m  coverage"
    )?;
    for (label, accuracy) in rows {
        let length = |value_m: Option<f64>| value_m.map_or("-".into(), |m| format!("{m:.3}"));
        writeln!(
            out,
            "{label:width$}  {:12}  {:7}  {:>7}  {:>8}  {:>7}  {:>8}",
            accuracy.observations,
            accuracy.fixes,
            length(accuracy.mean_m),
            length(accuracy.median_m),
            length(accuracy.p90_m),
            accuracy
                .coverage
                .map_or("-".into(), |share| format!("{:.1}%", 100.0 * share)),
        )?;
    }
    Ok(())
}
