//! Where to put a number of boards on a floor.

use plils_engine::{Point, Polygon};

use super::information::{Information, Link, Sensing};

/// Lloyd's steps. The points need only be evenly spread, and need not have converged.
const RELAXATIONS: usize = 20;
/// The steps that anchors try, as shares of the distance between them.
const STRIDES: [f64; 6] = [0.5, 0.5, 0.25, 0.25, 0.12, 0.12];
const DIRECTIONS: [(f64, f64); 4] = [(1.0, 0.0), (0.0, 1.0), (-1.0, 0.0), (0.0, -1.0)];

/// `count` points spread evenly over a floor that `places` sample: farthest-point seeds, then
/// Lloyd's relaxation.
pub fn spread(floor: &Polygon, places: &[Point], count: usize) -> Vec<Point> {
    let mut points = Vec::with_capacity(count);
    let mut gaps_m = vec![f64::INFINITY; places.len()];
    while points.len() < count {
        let farthest = places.iter().zip(&gaps_m).max_by(|a, b| a.1.total_cmp(b.1));
        let Some((&point, _)) = farthest else { break };
        for (gap_m, place) in gaps_m.iter_mut().zip(places) {
            *gap_m = gap_m.min(place.distance_m(point));
        }
        points.push(point);
    }
    for _ in 0..RELAXATIONS {
        let mut cells = vec![Vec::new(); points.len()];
        for &place in places {
            let distances_m = points.iter().map(|point| point.distance_m(place));
            if let Some((nearest, _)) = distances_m.enumerate().min_by(|a, b| a.1.total_cmp(&b.1)) {
                cells[nearest].push((place, 1.0));
            }
        }
        for (point, cell) in points.iter_mut().zip(cells) {
            *point = Point::weighted_mean(cell).map_or(*point, |middle| floor.confine(middle));
        }
    }
    in_reading_order(floor, points)
}

/// `count` anchors: spread evenly, then moved one at a time while the predicted error falls. They
/// keep to the walls, where they are easy to fix and power, if that leaves no place far from one.
pub fn anchors(floor: &Polygon, places: &[Point], sensing: Sensing, count: usize) -> Vec<Point> {
    let on_walls = places
        .iter()
        .all(|&place| floor.depth_m(place) <= sensing.comfortable_m());
    let (mut anchors, confine): (_, fn(&Polygon, Point) -> Point) = if on_walls {
        (along_walls(floor, count), Polygon::nearest_on_border)
    } else {
        (spread(floor, places, count), Polygon::confine)
    };
    let share = |anchor: Point, place: Point| sensing.information(Link::level(anchor, place), 0.0);
    let prior = Information::of_floor(floor.area_m2());
    let mut totals: Vec<_> = (places.iter())
        .map(|&place| {
            anchors
                .iter()
                .fold(prior, |sum, &at| sum + share(at, place))
        })
        .collect();
    let spacing_m = (floor.area_m2() / count as f64).sqrt();

    for stride_m in STRIDES.map(|stride| stride * spacing_m) {
        for anchor in &mut anchors {
            let reach_m = sensing.reach_m() + stride_m;
            let mut nearby: Vec<_> = (places.iter().copied().zip(&mut totals))
                .filter(|(place, _)| place.distance_m(*anchor) <= reach_m)
                .collect();
            for (place, total) in &mut nearby {
                **total = **total - share(*anchor, *place);
            }
            let cost = |at: Point| -> f64 {
                let with_it = nearby
                    .iter()
                    .map(|(place, rest)| **rest + share(at, *place));
                // Squares, so that no corner is given up for the middle.
                with_it.map(|total| total.mean_error_m().powi(2)).sum()
            };
            let moves =
                DIRECTIONS.map(|(x, y)| confine(floor, *anchor + Point::new(x, y) * stride_m));
            let tried = [*anchor].into_iter().chain(moves).map(|at| (at, cost(at)));
            *anchor = tried
                .min_by(|a, b| a.1.total_cmp(&b.1))
                .map_or(*anchor, |best| best.0);
            for (place, total) in nearby {
                *total = *total + share(*anchor, place);
            }
        }
    }
    if on_walls {
        anchors.into_iter().map(Point::to_decimetre).collect()
    } else {
        in_reading_order(floor, anchors)
    }
}

/// `count` points at equal steps round the border.
fn along_walls(floor: &Polygon, count: usize) -> Vec<Point> {
    let step_m = floor.sides().map(|(a, b)| a.distance_m(b)).sum::<f64>() / count as f64;
    let (mut points, mut ahead_m) = (Vec::new(), step_m / 2.0);
    for (from, to) in floor.sides() {
        let length_m = from.distance_m(to);
        while ahead_m < length_m {
            points.push(from + (to - from) * (ahead_m / length_m));
            ahead_m += step_m;
        }
        ahead_m -= length_m;
    }
    points
}

/// Rounds the points, and sorts them into rows from the bottom, so that their numbers can be found.
fn in_reading_order(floor: &Polygon, points: Vec<Point>) -> Vec<Point> {
    let spacing_m = (floor.area_m2() / points.len() as f64).sqrt();
    let row = |point: &Point| ((point.y_m - floor.bounds().min.y_m) / spacing_m).floor();
    let mut points: Vec<_> = points.into_iter().map(Point::to_decimetre).collect();
    points.sort_by(|a, b| row(a).total_cmp(&row(b)).then(a.x_m.total_cmp(&b.x_m)));
    points
}
