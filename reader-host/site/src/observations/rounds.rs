//! Forms rounds from ranges that each have a time of their own, as when a kit's lines were logged
//! one by one.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use anyhow::{Result, ensure};
use plils_engine::{MIN_RANGES, Range, Readings, Sample, Tag, quantile};

/// No kit takes longer from one range of a round to the next,
pub(super) const LONGEST_GAP_S: f64 = 0.5;
/// or over a whole round. In that time a walking tag has moved by a metre.
pub(super) const LONGEST_ROUND_S: f64 = 1.0;
/// A survey that uses one tag for all its points has gone on to the next if the truth moves so far.
const LONGEST_MOVE_M: f64 = 1.0;
/// A gap of so many times the usual one is the pause between two rounds.
const PAUSE: f64 = 2.5;

/// Whether the truth of two samples shows that they are not parts of one observation.
pub(super) fn are_apart(a: &Sample, b: &Sample) -> bool {
    (a.floor, &a.room) != (b.floor, &b.room) || a.position.distance_m(b.position) > LONGEST_MOVE_M
}

/// Merges the observations of each tag that mostly has one range at a time. A round keeps the time
/// and the place of its first range. Each tag's samples must be in the order of their times.
pub(super) fn gather(samples: &mut Vec<Sample>) {
    let mut by_tag = HashMap::<&Tag, Vec<usize>>::new();
    for (index, sample) in samples.iter().enumerate() {
        if !ranges(sample).is_empty() {
            let tag = &sample.observation.tag;
            by_tag.entry(tag).or_default().push(index);
        }
    }
    let rounds = by_tag.into_values().flat_map(|own| rounds(samples, &own));
    let mut is_kept = vec![true; samples.len()];
    for round in rounds.collect::<Vec<_>>() {
        let all = round.iter().flat_map(|&index| ranges(&samples[index]));
        samples[round[0]].observation.readings = Readings::Ranges(all.copied().collect());
        round[1..].iter().for_each(|&index| is_kept[index] = false);
    }
    let mut is_kept = is_kept.into_iter();
    samples.retain(|_| is_kept.next() == Some(true));
}

/// Refuses ranges to enough anchors that still could not be formed into rounds.
pub(super) fn check(path: &Path, samples: &[Sample]) -> Result<()> {
    let rounds = samples.iter().map(ranges).filter(|it| !it.is_empty());
    let anchors: HashSet<_> = rounds.clone().flatten().map(|it| it.anchor).collect();
    let singles = rounds.clone().filter(|it| it.len() == 1).count();
    ensure!(
        anchors.len() < MIN_RANGES
            || rounds.clone().any(|it| it.len() >= MIN_RANGES)
            || 2 * singles <= rounds.count(),
        "{}: the ranges stand alone, so no tag can be located. Those of a round must have one tag, \
         and times within {LONGEST_GAP_S} s of each other. If the times are not seconds, name their \
         unit, as in `time_ms`; if several rounds share one, keep the rows in the order of logging",
        path.display(),
    );
    Ok(())
}

/// The rounds that one tag's samples form, or none if they are rounds already.
fn rounds(samples: &[Sample], own: &[usize]) -> Vec<Vec<usize>> {
    let count: usize = own.iter().map(|&index| ranges(&samples[index]).len()).sum();
    let gap_s = |pair: &[usize]| time_s(&samples[pair[1]]) - time_s(&samples[pair[0]]);
    let mut gaps_s: Vec<f64> = own.windows(2).map(gap_s).collect();
    let Some(usual_s) = quantile(&mut gaps_s, 0.5).filter(|_| count < 2 * own.len()) else {
        return Vec::new();
    };
    // Pauses keep the rounds in step when an anchor is missed, but not every kit makes them.
    let at_pauses = split(samples, own, LONGEST_GAP_S.min(PAUSE * usual_s));
    if count >= MIN_RANGES * at_pauses.len() {
        at_pauses
    } else {
        split(samples, own, LONGEST_GAP_S)
    }
}

fn split(samples: &[Sample], own: &[usize], longest_gap_s: f64) -> Vec<Vec<usize>> {
    let belongs = |round: &[usize], next: &Sample| {
        let (first, last) = (&samples[round[0]], &samples[round[round.len() - 1]]);
        let mut so_far = round.iter().flat_map(|&index| ranges(&samples[index]));
        time_s(next) - time_s(last) <= longest_gap_s
            && time_s(next) - time_s(first) <= LONGEST_ROUND_S
            && !are_apart(first, next)
            && !so_far.any(|old| ranges(next).iter().any(|new| new.anchor == old.anchor))
    };
    let mut rounds: Vec<Vec<usize>> = Vec::new();
    for &index in own {
        match rounds.last_mut() {
            Some(round) if belongs(round, &samples[index]) => round.push(index),
            _ => rounds.push(vec![index]),
        }
    }
    rounds
}

/// Those of a tag's sample that has a time. Any other is left as it is.
fn ranges(sample: &Sample) -> &[Range] {
    let Sample { observation, .. } = sample;
    let time_s = observation.time_s.filter(|_| !observation.is_of_links());
    time_s
        .and(observation.readings.ranges())
        .unwrap_or_default()
}

fn time_s(sample: &Sample) -> f64 {
    sample.observation.time_s.unwrap_or_default()
}
