//! Drawings of a floor, with x to the right and y up.

use std::collections::BTreeMap;
use std::fmt::Write;

use maud::{Markup, html};
use plils_engine::{Bounds, Point, Polygon};

use super::chart::{Axis, Plot};
use crate::workflows::floor::Raster;

/// More marks than this are drawn small and without their names.
const MOST_NAMED: usize = 40;
const MOST_NAMED_ON_PHONE: usize = 12;

/// A view of some part of a floor.
pub struct Map<'a> {
    outline: &'a Polygon,
    view: Bounds,
    plot: Plot,
}

impl<'a> Map<'a> {
    /// Shows `view` with its longer side `length` units long.
    pub fn new(outline: &'a Polygon, view: Bounds, length: f64) -> Self {
        let units_per_m = length / view.size().x_m.max(view.size().y_m);
        let axis = |low: f64, high: f64| Axis {
            low,
            high,
            length: (high - low) * units_per_m,
            unit: " m",
        };
        let plot = Plot {
            x: axis(view.min.x_m, view.max.x_m),
            y: axis(view.min.y_m, view.max.y_m),
        };
        Self {
            outline,
            view,
            plot,
        }
    }

    /// The floor, then `cells`, its outline and `marks`.
    pub fn draw(&self, description: &str, cells: Markup, marks: Markup) -> Markup {
        let outline = self.line(self.outline.corners().iter().copied()) + "Z";
        let layers =
            html! { path.floor d=(outline) {} (cells) path.outline d=(outline) {} (marks) };
        self.plot.draw(description, layers)
    }

    /// One path for each colour, of a rectangle for each run of cells in a row.
    pub fn cells(&self, raster: &Raster, colour: impl Fn(f64) -> String) -> Markup {
        let half = raster.grid.step() * 0.5;
        let colours = raster.values.iter().map(|value| value.map(&colour));
        let cells: Vec<_> = raster.grid.centres().zip(colours).collect();
        let rows = cells.chunks(raster.grid.columns());
        let runs = rows.flat_map(|row| row.chunk_by(|a, b| a.1 == b.1));
        self.rectangles(runs.filter_map(|run| {
            let ((first, colour), (last, _)) = (run.first()?, run.last()?);
            Some((
                Bounds {
                    min: *first - half,
                    max: *last + half,
                },
                colour.as_deref()?,
            ))
        }))
    }

    /// One path for each colour, of the rectangles that have it.
    pub fn rectangles<'c>(&self, all: impl Iterator<Item = (Bounds, &'c str)>) -> Markup {
        let mut paths = BTreeMap::<&str, String>::new();
        for (Bounds { min, max }, colour) in all {
            let ([left, bottom], [right, top]) = (self.place(min), self.place(max));
            let path = paths.entry(colour).or_default();
            write!(path, "M{left} {bottom}H{right}V{top}H{left}Z")
                .expect("a string takes any text");
        }
        html! { @for (colour, path) in paths { path.cells fill=(colour) d=(path) {} } }
    }

    /// A line through `corners`, as far as they are in view.
    pub fn line(&self, corners: impl Iterator<Item = Point>) -> String {
        self.plot.path(
            corners
                .map(|at| self.view.confine(at))
                .map(|at| (at.x_m, at.y_m)),
        )
    }

    /// A zone's border, with its name in the middle.
    pub fn zone(&self, name: &str, area: &Polygon) -> Markup {
        let Bounds { min, max } = area.bounds();
        let [x, y] = self.place(self.view.confine((min + max) * 0.5));
        html! {
            path.zone d=(self.line(area.corners().iter().copied()) + "Z") {}
            text.name x=(x) y=(y) text-anchor="middle" { (name) }
        }
    }

    /// A disc for each place, with its colour.
    pub fn dots(&self, dots: impl Iterator<Item = (Point, String)>, radius_m: f64) -> Markup {
        let radius = format!(
            "{:.1}",
            radius_m * self.plot.x.length / self.view.size().x_m
        );
        html! {
            @for (at, colour) in dots {
                @let [x, y] = self.place(at);
                circle cx=(x) cy=(y) r=(radius) fill=(colour) {}
            }
        }
    }

    /// A diamond for each anchor.
    pub fn anchors(&self, anchors: &[(&str, Point)]) -> Markup {
        let named = anchors.len() <= MOST_NAMED;
        let size = if named { 6 } else { 3 };
        html! {
            @for &(name, at) in anchors {
                @let [x, y] = self.place(at);
                path.mark d=(format!("M{x} {y}m0 -{size}l{size} {size} -{size} {size} -{size} -{size}Z")) {
                    title { (name) " " (at) }
                }
                @if named { text.name.crowded[anchors.len() > MOST_NAMED_ON_PHONE] x=(x) y=(y - 9.0) text-anchor=(self.side_for_name(at)) { (name) } }
            }
        }
    }

    /// A disc for each receiver.
    pub fn receivers(&self, receivers: &[Point]) -> Markup {
        let radius = if receivers.len() <= MOST_NAMED { 6 } else { 3 };
        html! {
            @for &at in receivers {
                @let [x, y] = self.place(at);
                circle.mark.receiver cx=(x) cy=(y) r=(radius) { title { "Receiver " (at) } }
            }
        }
    }

    /// Names near the sides run inwards, so that long ones stay in the drawing.
    fn side_for_name(&self, at: Point) -> &'static str {
        match (at.x_m - self.view.min.x_m) / self.view.size().x_m {
            ..0.1 => "start",
            0.9.. => "end",
            _ => "middle",
        }
    }

    fn place(&self, at: Point) -> [f64; 2] {
        self.plot.place(at.x_m, at.y_m)
    }
}
