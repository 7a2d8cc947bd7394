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
    let has_floors = rows.iter().any(|(_, it)| it.right_floor.is_some());
    let last = if has_floors { "  right_floor" } else { "" };
    writeln!(
        out,
        "{heading:width$}  observations    fixes   mean_m  median_m    p90_m  coverage{last}"
    )?;
    let percent = |share: Option<f64>| share.map_or("-".into(), |it| format!("{:.1}%", 100.0 * it));
    for (label, accuracy) in rows {
        let length = |value_m: Option<f64>| value_m.map_or("-".into(), |m| format!("{m:.3}"));
        let last = has_floors.then(|| format!("  {:>11}", percent(accuracy.right_floor)));
        writeln!(
            out,
            "{label:width$}  {:12}  {:7}  {:>7}  {:>8}  {:>7}  {:>8}{}",
            accuracy.observations,
            accuracy.fixes,
            length(accuracy.mean_m),
            length(accuracy.median_m),
            length(accuracy.p90_m),
            percent(accuracy.coverage),
            last.unwrap_or_default(),
        )?;
    }
    Ok(())
}
