//! Sparse linear regression with a Gaussian prior on each term, by coordinate descent.

/// A descent ends when no term has moved further than this in a sweep, or after this many sweeps.
const SETTLED: f64 = 2e-3;
const MOST_SWEEPS: usize = 400;

/// One of a [`Regression`]'s terms.
#[derive(Clone, Copy)]
pub struct Term(usize);

struct Column {
    value: f64,
    mean: f64,
    precision: f64,
    least: f64,
    /// The rows that it bears on, each with its factor.
    entries: Vec<(usize, f64)>,
}

#[derive(Default)]
pub struct Regression {
    columns: Vec<Column>,
    /// What the terms add up to in each row.
    fitted: Vec<f64>,
}

impl Regression {
    /// Adds a term that is expected within `sigma` of `mean`, and is never below `least`.
    pub fn term(&mut self, mean: f64, sigma: f64, least: f64) -> Term {
        self.columns.push(Column {
            value: mean.max(least),
            mean,
            precision: sigma.powi(-2),
            least,
            entries: Vec::new(),
        });
        Term(self.columns.len() - 1)
    }

    /// Adds the next row.
    pub fn row(&mut self, factors: impl IntoIterator<Item = (Term, f64)>) {
        let mut fitted = 0.0;
        for (Term(term), factor) in factors.into_iter().filter(|it| it.1 != 0.0) {
            self.columns[term].entries.push((self.fitted.len(), factor));
            fitted += factor * self.columns[term].value;
        }
        self.fitted.push(fitted);
    }

    pub fn value(&self, Term(term): Term) -> f64 {
        self.columns[term].value
    }

    pub fn fitted(&self, row: usize) -> f64 {
        self.fitted[row]
    }

    /// Goes on from the present values, with each row's target and its precision.
    pub fn fit(&mut self, targets: &[(f64, f64)]) {
        for _ in 0..MOST_SWEEPS {
            let mut longest = 0.0_f64;
            for column in &mut self.columns {
                let (mut slope, mut curvature) = (
                    column.precision * (column.mean - column.value),
                    column.precision,
                );
                for &(row, factor) in &column.entries {
                    let (target, precision) = targets[row];
                    slope += precision * factor * (target - self.fitted[row]);
                    curvature += precision * factor * factor;
                }
                let step = (slope / curvature).max(column.least - column.value);
                column.value += step;
                column
                    .entries
                    .iter()
                    .for_each(|&(row, factor)| self.fitted[row] += step * factor);
                longest = longest.max(step.abs());
            }
            if longest < SETTLED {
                break;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_finds_a_line_and_keeps_a_term_to_its_bound() {
        let mut regression = Regression::default();
        let [offset, slope, bend] =
            [f64::MIN, f64::MIN, 0.0].map(|least| regression.term(0.0, 100.0, least));
        let xs = [-2.0, -1.0, 0.0, 1.0, 2.0];
        xs.iter()
            .for_each(|&x| regression.row([(offset, 1.0), (slope, x), (bend, x * x)]));
        regression.fit(&xs.map(|x| (3.0 + 2.0 * x - 0.5 * x * x, 1.0)));
        let found = [offset, slope, bend].map(|it| (100.0 * regression.value(it)).round());
        assert_eq!(found, [200.0, 200.0, 0.0]);
    }
}
