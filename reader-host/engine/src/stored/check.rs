//! Refuses a stored model that would make locating panic, hang or give no number.
//!
//! A checksum shows only that a file is as it was written. The limits here are far wider than what
//! training gives, so that they do not have to follow its constants. NaN passes none of them.

use super::format::{self, Fault, Fitted, Node, Regressor, TILE_SIDE};
use crate::method::Family;
use crate::{FloorName, Layout, MAX_ANCHORS, MAX_FLOORS, MIN_RANGES, Method};

/// Why a stored model cannot be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidModel {
    /// It was trained by a method that this release does not have.
    #[error("its method is unknown")]
    UnknownMethod,
    /// The part that is named has a length, an index or a number that cannot be right.
    #[error("there is an error in its {0}")]
    Senseless(&'static str),
}

type Checked = Result<(), InvalidModel>;

pub fn require(is_sound: bool, part: &'static str) -> Checked {
    is_sound.then_some(()).ok_or(InvalidModel::Senseless(part))
}

fn are_within(least: f64, most: f64, values: &[f64]) -> bool {
    values.iter().all(|value| (least..=most).contains(value))
}

pub fn layout(layout: &Layout, findings: &[format::Suspicion]) -> Checked {
    let is_own =
        |(index, floor): (usize, &crate::Floor)| layout.floor_index(floor.name) == Some(index);
    let count = layout.floors.len();
    require(
        (1..=MAX_FLOORS).contains(&count) && layout.floors.iter().enumerate().all(is_own),
        "floors",
    )?;
    let anchors = layout.anchors.len();
    require(anchors <= MAX_ANCHORS, "anchors")?;
    let is_anchor = |id: &u16| usize::from(*id) < anchors;
    let is_sound = |fault: &Fault| match fault {
        Fault::Swapped(a, b) => is_anchor(a) && is_anchor(b),
        Fault::Misplaced(anchor, _) | Fault::Disturbed(anchor) => is_anchor(anchor),
        Fault::Unexplained(ids) | Fault::OffFloor(ids) => ids.iter().all(is_anchor),
        Fault::Scaled { factor, .. } => *factor > 0.0,
        Fault::Coincident | Fault::FarApart | Fault::Stale(..) => true,
    };
    for format::Suspicion { faults } in findings {
        let are_sound = !faults.is_empty() && faults.iter().all(is_sound);
        require(are_sound, "findings")?;
    }
    Ok(())
}

pub fn fitted(method: Method, fitted: &Fitted, layout: &Layout, floor: FloorName) -> Checked {
    require(layout.floor_index(floor).is_some(), "floors")?;
    let anchors = layout.anchors.len();
    let own_anchors = || {
        let own = layout.of_floor(floor).positions();
        own.map(|it| it.len())
            .map_err(|_| InvalidModel::Senseless("anchors"))
    };
    match (fitted, method.family()) {
        (Fitted::Fingerprint(fitted), Family::Fingerprint) => fingerprint(fitted, anchors),
        (Fitted::FingerprintOfFloor(fitted, cells), Family::Fingerprint) => {
            require(are_cells(cells, anchors), "cells").and(fingerprint(fitted, anchors))
        }
        (Fitted::Bayes(fitted), Family::Bayes) => counts(fitted, anchors),
        (Fitted::Strengths(fitted), Family::Bayes) => strengths(fitted, anchors),
        (Fitted::Wknn(fitted), Family::Neighbours) => wknn(fitted, anchors),
        (Fitted::UnevenBayes(fitted, steps_db), Family::Bayes) => {
            require(are_within(0.1, 30.0, steps_db), "levels").and(counts(fitted, anchors))
        }
        (Fitted::Ranging(fitted), Family::Ranging) => ranging(fitted, own_anchors()?),
        (Fitted::CoarseRanging(fitted, format::Coarse { scales, area }), Family::Ranging) => {
            let size_m = [area.max.x_m - area.min.x_m, area.max.y_m - area.min.y_m];
            let is_sound = scales.len() == own_anchors()?
                && are_within(0.01, 100.0, scales)
                && are_within(0.01, 1e9, &size_m);
            require(is_sound, "calibration").and(ranging(fitted, scales.len()))
        }
        _ => Err(InvalidModel::Senseless("method")),
    }
}

fn counts(fitted: &format::Bayes, anchors: usize) -> Checked {
    radio_map(&fitted.map, anchors)?;
    let format::Noise { fading, window_db } = &fitted.noise;
    let scales = [
        fading.scale_db,
        fading.symmetry,
        *window_db,
        fitted.gain_spread_db,
    ];
    require(
        are_within(0.01, 100.0, &scales) && are_within(0.0, 1.0, &[fading.loss]),
        "noise",
    )?;
    radius(&fitted.calibration)
}

fn strengths(fitted: &format::StrengthBayes, anchors: usize) -> Checked {
    radio_map(&fitted.map, anchors)?;
    let format::StrengthNoise { fading, window_db } = &fitted.noise;
    let scales_db = [
        fading.fading_db,
        fading.edge_db,
        *window_db,
        fitted.gain_spread_db,
    ];
    let is_sound = are_within(0.5, 100.0, &scales_db)
        && are_within(-200.0, 50.0, &[fading.zero_dbm])
        && are_within(-30.0, 40.0, &[fading.sensitivity_db])
        && are_within(0.001, 0.999, &[fading.loss]);
    require(is_sound, "noise")?;
    if let Some(blend) = &fitted.blend {
        require(are_within(0.0, 1.0, &[blend.share]), "blend")?;
        wknn(&blend.neighbours, anchors)?;
    }
    radius(&fitted.calibration)
}

fn radius(calibration: &format::RadiusCalibration) -> Checked {
    let is_sound = calibration.radius_per_spread > 0.0
        && calibration.misfit_per_link > 1e-9
        && calibration.repeating_share >= 0.0;
    require(is_sound, "calibration")
}

fn wknn(fitted: &format::Wknn, anchors: usize) -> Checked {
    let is_sound = |&(anchor, value): &(u16, f32)| {
        usize::from(anchor) < anchors && (1e-6..1e9).contains(&value)
    };
    let are_sound = fitted.scans.iter().flat_map(|it| &it.links).all(is_sound);
    require(are_sound && fitted.k > 0 && fitted.radius_m >= 0.0, "scans")
}

fn are_cells(cells: &[Vec<f64>], anchors: usize) -> bool {
    !cells.is_empty() && cells.iter().all(|it| it.len() == anchors)
}

fn radio_map(map: &format::RadioMap, anchors: usize) -> Checked {
    let (columns, rows, bounds) = (map.grid.columns, map.grid.rows, &map.grid.bounds);
    let tiles = (columns.div_ceil(TILE_SIDE)).checked_mul(rows.div_ceil(TILE_SIDE));
    require(tiles == Some(map.tiles.len()), "grid")?;
    let width_m = (bounds.max.x_m - bounds.min.x_m) / columns as f64;
    let height_m = (bounds.max.y_m - bounds.min.y_m) / rows as f64;
    require(are_within(1e-9, 100.0, &[width_m, height_m]), "grid")?;

    let mut log_priors = map.tiles.iter().flat_map(|it| it.log_prior.as_flattened());
    let has_floor = map.prior_mass > 1e-9 && log_priors.clone().any(|&it| it > -20.0);
    let are_logs = log_priors.all(|it| (format::IMPOSSIBLE..=0.0).contains(it));
    require(has_floor && are_logs, "prior")?;

    let is_step = |step: u8| usize::from(step) < format::STEPS;
    require(is_step(map.inaudible_step), "map")?;
    let mut tiles_by_anchor = vec![Vec::new(); anchors];
    for (index, tile) in (0..).zip(&map.tiles) {
        for layer in &tile.layers {
            let (anchor, steps) = (usize::from(layer.anchor), layer.steps.as_flattened());
            let is_bounded = steps
                .iter()
                .all(|it| (layer.least..=layer.most).contains(it));
            require(anchor < anchors && is_bounded && is_step(layer.most), "map")?;
            tiles_by_anchor[anchor].push(index);
        }
    }
    require(tiles_by_anchor == map.tiles_by_anchor, "map")
}

fn fingerprint(fitted: &format::Fingerprint, anchors: usize) -> Checked {
    require(fitted.anchors == anchors, "anchors")?;
    let has_step = fitted.step_limit.iter().all(|it| it.lambda_m > 0.0);
    require(has_step && fitted.radius_m >= 0.0, "settings")?;
    let has_len = |vector: &format::Vector, len| vector.len == len && vector.values.len() == len;
    let networks = |networks: &[format::Network], count: usize| {
        let weights = format::HIDDEN_UNITS * (anchors + 1) + 2 * (format::HIDDEN_UNITS + 1);
        let is_sound = |it: &format::Network| {
            let format::Bounds { min, max } = &it.area;
            has_len(&it.weights, weights) && min.x_m <= max.x_m && min.y_m <= max.y_m
        };
        require(count > 0 && networks.len() == count, "networks")?;
        require(networks.iter().all(is_sound), "networks")
    };
    match &fitted.regressor {
        Regressor::SomSvmBp(it) => {
            let svm = &it.classifier;
            let voted = svm.machines.iter().flat_map(|machine| machine.classes);
            let mut classes = voted.chain(it.cell_subregions.iter().map(|cell| cell.1));
            let mut terms = svm.machines.iter().flat_map(|machine| &machine.terms);
            let is_sound = classes.all(|class| class < svm.classes)
                && terms.all(|&(vector, _)| vector < svm.support.len())
                && svm.support.iter().all(|vector| has_len(vector, anchors));
            require(is_sound && svm.gamma > 0.0, "SVM")?;
            networks(&it.networks, svm.classes)
        }
        Regressor::Bp(network) => networks(std::slice::from_ref(network), 1),
        Regressor::Cmtl(it) => require(are_cells(&it.cells, anchors), "cells")
            .and(networks(&it.networks, it.cells.len())),
        Regressor::Landmarc(it) => require(
            are_cells(&it.cells, anchors) && it.centres.len() == it.cells.len() && it.k > 0,
            "cells",
        ),
    }
}

fn ranging(format::Ranging { robust, paper }: &format::Ranging, anchors: usize) -> Checked {
    let calibration = &robust.calibration;
    require(
        calibration.anchors.len() == anchors && anchors >= MIN_RANGES,
        "anchors",
    )?;
    let divisors = [
        calibration.sigma_m,
        calibration.offset_sigma_m,
        robust.height_sigma_m,
    ];
    let is_sound = divisors.iter().all(|&it| it > 1e-6)
        && (0.0..=calibration.sigma_m).contains(&calibration.jitter_m)
        && calibration.curve.pivot_m >= 0.0;
    require(is_sound && robust.radius_factor > 0.0, "calibration")?;
    let Some(paper) = paper else { return Ok(()) };
    require(paper.stations.len() == anchors, "anchors")?;
    require(are_within(0.0, 100.0, &[paper.scale.percent]), "settings")?;
    (paper.classifier.as_ref()).map_or(Ok(()), |it| classifier(it, anchors))
}

fn classifier(classifier: &format::Classifier, anchors: usize) -> Checked {
    // Fingerprints are made from these few numbers, so nothing else bounds their memory.
    const MOST_VALUES: usize = 1 << 25;
    let map = &classifier.map;
    let cells = map.grid.columns.saturating_mul(map.grid.rows);
    let values = cells.saturating_mul(map.draws.len() * anchors);
    require(
        (1..=MOST_VALUES).contains(&values) && map.grid.step_m > 0.0,
        "grid",
    )?;
    let is_whole = map.stations.len() == anchors && map.draws.iter().all(|it| it.len() == anchors);
    require(is_whole, "lines")?;

    let ((k, neighbour_weight), (trees, tree_weight)) = (classifier.neighbours, &classifier.trees);
    let votes =
        u64::from(k) * u64::from(neighbour_weight) + trees.len() as u64 * u64::from(*tree_weight);
    require(k <= 1000 && u32::try_from(votes).is_ok(), "votes")?;
    for format::Tree { nodes } in trees {
        // Children come after their parent, so every walk ends.
        let is_sound = |(index, node): (usize, &Node)| match *node {
            Node::Leaf { class } => (class as usize) < cells,
            Node::Split {
                feature,
                threshold,
                lower,
            } => {
                let has_children = (index + 1..nodes.len() - 1).contains(&(lower as usize));
                has_children && usize::from(feature) < anchors && threshold.is_finite()
            }
        };
        require(
            !nodes.is_empty() && nodes.iter().enumerate().all(is_sound),
            "trees",
        )?;
    }
    Ok(())
}
