//! Where a floor's walls may be. Links show which of them take anything from a signal.

use crate::{Bounds, Point, Polygon};

/// An anchor this near to a border may hang on either side of it, so no link of its own crosses it there.
const MOUNTING_M: f64 = 0.15;
/// Anchors nearer than this along an axis have no wall between them.
const LEAST_GAP_M: f64 = 0.2;

/// Something that may weaken the signals that cross it.
pub enum Wall<'a> {
    /// A room's border. It is half of a wall, since the next room's border runs along it.
    Border(&'a Polygon),
    /// A straight wall right across the floor, anywhere within this range of x or of y.
    Across {
        along_y: bool,
        from_m: f64,
        to_m: f64,
    },
}

impl Wall<'_> {
    /// One for each gap between the anchors, along either axis.
    pub fn between(anchors: &[Point]) -> Vec<Self> {
        let of_axis = |along_y| {
            let mut stops_m = Vec::from_iter(anchors.iter().map(|&it| coordinate_m(it, along_y)));
            stops_m.sort_by(f64::total_cmp);
            stops_m.dedup_by(|next, last| *next - *last < LEAST_GAP_M);
            Vec::from_iter(stops_m.windows(2).map(|gap| Self::Across {
                along_y,
                from_m: gap[0],
                to_m: gap[1],
            }))
        };
        [false, true].into_iter().flat_map(of_axis).collect()
    }

    /// How much of it the straight path from `anchor` to `to` is expected to cross.
    pub fn crossed(&self, anchor: Point, to: Point) -> f64 {
        match *self {
            Self::Border(area) => {
                if !Bounds::around([anchor, to]).is_some_and(|it| it.meets(area.bounds())) {
                    return 0.0;
                }
                let length_m = anchor.distance_m(to);
                let from = anchor + (to - anchor) * (MOUNTING_M / length_m.max(MOUNTING_M));
                0.5 * area.crossings(from, to) as f64
            }
            Self::Across {
                along_y,
                from_m,
                to_m,
            } => {
                let [a, b] = [anchor, to].map(|it| coordinate_m(it, along_y).clamp(from_m, to_m));
                (a - b).abs() / (to_m - from_m)
            }
        }
    }

    /// The same for a link, both of whose ends are anchors.
    pub fn crossed_by_link(&self, a: Point, b: Point) -> f64 {
        match self {
            Self::Border(_) => self.crossed(
                a,
                b + (a - b) * (MOUNTING_M / a.distance_m(b).max(MOUNTING_M)),
            ),
            Self::Across { .. } => self.crossed(a, b),
        }
    }
}

fn coordinate_m(at: Point, along_y: bool) -> f64 {
    if along_y { at.y_m } else { at.x_m }
}
