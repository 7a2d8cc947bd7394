//! The floors that a plan covers, and what lies between them.

use anyhow::{Context, Result};
use plils_engine::{FloorName, Grid, Point, Polygon};
use plils_sim::channel::USUAL_CEILING_DB;
use plils_site::Site;

use crate::workflows::floor;

/// The error is predicted on a grid as fine as anchors are placed,
const CELL_M: f64 = 0.1;
/// or with this many cells on a larger floor, since placement visits each many times.
const MAX_CELLS: usize = 8000;

/// One floor of the site.
pub struct Storey {
    /// Empty if it is the only one.
    pub name: FloorName,
    pub outline: Polygon,
    pub grid: Grid,
    /// The middles of the grid's cells that are on the floor.
    pub places: Vec<Point>,
    /// Its share of the site's area, and so of the tags.
    pub share: f64,
    /// From 0 for the lowest.
    number: usize,
    elevation_m: f64,
}

/// What lies between two floors. The default is nothing, as within one.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Separation {
    pub rise_m: f64,
    pub loss_db: f64,
}

impl Storey {
    /// The floors of `site`, each of which needs an outline or anchors.
    pub fn all_of(site: &Site) -> Result<Vec<Self>> {
        let layout = site.layout();
        let storey = |(number, elevation_m): (usize, f64)| {
            let name = layout.floors[number].name;
            let outline = floor::outline(&layout, name, []).with_context(|| {
                let path = site.path(Site::CONFIG);
                let lacking = match name.given() {
                    Some(name) => format!(
                        "floor `{name}` has no extent; in {}, give it",
                        path.display()
                    ),
                    None => format!("there is no floor to plan; give {}", path.display()),
                };
                format!("{lacking} an `outline`, such as [[0, 0], [6, 0], [6, 4], [0, 4]]")
            })?;
            let grid = Grid::new(outline.bounds(), CELL_M, MAX_CELLS);
            Ok(Self {
                name,
                places: grid.centres().filter(|&at| outline.contains(at)).collect(),
                share: outline.area_m2(),
                outline,
                grid,
                number,
                elevation_m,
            })
        };
        let storeys = layout.elevations_m().into_iter().enumerate().map(storey);
        let mut storeys = storeys.collect::<Result<Vec<_>>>()?;
        let area_m2: f64 = storeys.iter().map(|it| it.share).sum();
        storeys.iter_mut().for_each(|it| it.share /= area_m2);
        Ok(storeys)
    }

    pub fn separation(&self, other: &Self) -> Separation {
        Separation {
            rise_m: (self.elevation_m - other.elevation_m).abs(),
            loss_db: USUAL_CEILING_DB * self.number.abs_diff(other.number) as f64,
        }
    }

    /// What a message calls it.
    pub fn title(&self) -> String {
        (self.name.given()).map_or("the floor".to_owned(), |name| format!("floor `{name}`"))
    }
}

/// Shares out `count` things by the floors' areas, after each floor has had `least`.
pub fn share_out(storeys: &[Storey], count: usize, least: usize) -> Vec<usize> {
    let mut counts = vec![least; storeys.len()];
    for _ in least * storeys.len()..count {
        let plenty = |&index: &usize| (counts[index] as f64 + 0.5) / storeys[index].share;
        let neediest = (0..storeys.len()).min_by(|a, b| plenty(a).total_cmp(&plenty(b)));
        counts[neediest.unwrap_or_default()] += 1;
    }
    counts
}
