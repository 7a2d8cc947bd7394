//! Axes, colour scales and the chart of cumulative error.

use std::fmt::Write;

use colorous::{Gradient, TABLEAU10};
use maud::{Markup, html};

/// Room for labels on the left of a plot and below it, and spare room on its other sides.
const GUTTER: [f64; 2] = [42.0, 26.0];
const SPARE: f64 = 20.0;
/// A phone shrinks a drawing wider than this so much that it has room for only half of its labels.
const WIDE: f64 = 600.0;
/// The points of a curve, however many values it sums up.
const CURVE_POINTS: usize = 300;
const BANDS: usize = 16;

/// A round step that divides `span` into at most `most` parts.
fn round_step(span: f64, most: f64) -> f64 {
    let least = (span / most).max(1e-3);
    let decade = 10_f64.powf(least.log10().floor());
    let steps = [1.0, 2.0, 5.0].map(|factor| factor * decade);
    steps
        .into_iter()
        .find(|&step| step >= least)
        .unwrap_or(10.0 * decade)
}

/// Values from `low` to `high`, laid along some length of a drawing.
#[derive(Clone, Copy)]
pub struct Axis {
    pub low: f64,
    pub high: f64,
    pub length: f64,
    pub unit: &'static str,
}

impl Axis {
    fn offset(&self, value: f64) -> f64 {
        (value - self.low) / (self.high - self.low) * self.length
    }

    fn ticks(self) -> impl Iterator<Item = (f64, String)> {
        let step = round_step(self.high - self.low, (self.length / 55.0).max(2.0));
        let decimals = (-step.log10().floor()).max(0.0) as usize;
        let numbers = (self.low / step).ceil() as i64..=(self.high / step + 1e-9).floor() as i64;
        numbers.map(move |number| {
            let value = number as f64 * step;
            (value, format!("{value:.decimals$}{}", self.unit))
        })
    }
}

/// A pair of axes, with y up.
pub struct Plot {
    pub x: Axis,
    pub y: Axis,
}

impl Plot {
    /// Where a pair of values is drawn, to a tenth of a unit.
    pub fn place(&self, x: f64, y: f64) -> [f64; 2] {
        let place = [
            GUTTER[0] + self.x.offset(x),
            SPARE + self.y.length - self.y.offset(y),
        ];
        place.map(|units| (units * 10.0).round() / 10.0)
    }

    /// SVG path data for a line through pairs of values.
    pub fn path(&self, points: impl IntoIterator<Item = (f64, f64)>) -> String {
        let mut path = String::from("M");
        for (x, y) in points {
            let [x, y] = self.place(x, y);
            write!(path, "{x} {y} ").expect("a string takes any text");
        }
        path
    }

    /// The drawing, with `content` over its grid.
    pub fn draw(&self, description: &str, content: Markup) -> Markup {
        let (width, height) = (
            GUTTER[0] + self.x.length + SPARE,
            GUTTER[1] + self.y.length + SPARE,
        );
        html! {
            svg viewBox=(format!("0 0 {width:.0} {height:.0}")) role="img" aria-label=(description)
                style=(format!("--width:{width:.0}")) class=[(width > WIDE).then_some("wide")] {
                @for (value, label) in self.x.ticks() {
                    @let [x, y] = self.place(value, self.y.low);
                    path.grid d=(self.path([(value, self.y.low), (value, self.y.high)])) {}
                    text.tick x=(x) y=(y + 9.0) dy="1em" text-anchor="middle" { (label) }
                }
                @for (value, label) in self.y.ticks() {
                    @let [x, y] = self.place(self.x.low, value);
                    path.grid d=(self.path([(self.x.low, value), (self.x.high, value)])) {}
                    text.tick x=(x - 9.0) y=(y) dy="0.35em" text-anchor="end" { (label) }
                }
                (content)
            }
        }
    }
}

/// The colour that tells one model or subregion from the others.
pub fn colour_of(index: usize) -> String {
    format!("#{:x}", TABLEAU10[index % TABLEAU10.len()])
}

/// Colours for the values from `low` to `high`. Values beyond take the colour of the end.
#[derive(Clone, Copy)]
pub struct Scale {
    pub low: f64,
    pub high: f64,
    pub unit: &'static str,
    pub gradient: Gradient,
}

impl Scale {
    /// For errors, from nothing to a round length at or above `most_m`.
    pub fn errors(most_m: f64) -> Self {
        let step = round_step(most_m, 8.0);
        Self {
            low: 0.0,
            high: (most_m / step).ceil().max(1.0) * step,
            unit: " m",
            gradient: colorous::YELLOW_ORANGE_RED,
        }
    }

    /// Few colours, so that neighbouring cells share one and are drawn together.
    pub fn colour(&self, value: f64) -> String {
        let band = ((value - self.low) / (self.high - self.low) * BANDS as f64) as usize;
        format!(
            "#{:x}",
            self.gradient.eval_rational(band.min(BANDS - 1), BANDS)
        )
    }

    pub fn key(&self) -> Markup {
        let Self {
            low, high, unit, ..
        } = *self;
        let axis = Axis {
            low,
            high,
            length: 352.0,
            unit,
        };
        let width = axis.length / BANDS as f64;
        html! {
            svg.key viewBox="-32 0 416 32" style="--width:416" role="img" aria-label="Colour scale" {
                @for band in (0..BANDS).map(|band| band as f64) {
                    rect.cells x=(band * width) width=(width) height="12"
                        fill=(self.colour(low + (band + 0.5) / BANDS as f64 * (high - low))) {}
                }
                @for (value, label) in axis.ticks() {
                    text x=(format!("{:.0}", axis.offset(value))) y="27" text-anchor="middle" { (label) }
                }
            }
        }
    }
}

/// For each sorted list of errors, the share of fixes within each distance up to `most_m`.
pub fn cumulative(sorted_errors_m: &[Vec<f64>], most_m: f64) -> Markup {
    let plot = Plot {
        x: Axis {
            low: 0.0,
            high: most_m,
            length: 860.0,
            unit: " m",
        },
        y: Axis {
            low: 0.0,
            high: 100.0,
            length: 320.0,
            unit: "%",
        },
    };
    let curve = |errors_m: &[f64]| {
        plot.path((0..=CURVE_POINTS).map(|step| {
            let within_m = most_m * step as f64 / CURVE_POINTS as f64;
            let fixes = errors_m.partition_point(|&error_m| error_m <= within_m);
            (
                within_m,
                100.0 * fixes as f64 / errors_m.len().max(1) as f64,
            )
        }))
    };
    let curves = html! {
        @for (index, errors_m) in sorted_errors_m.iter().enumerate() {
            path.curve stroke=(colour_of(index)) d=(curve(errors_m)) {}
        }
    };
    plot.draw("Cumulative distribution of the error", curves)
}
