//! The first and the latest readings of each link that ends on one floor.

use std::collections::{BTreeMap, VecDeque};

use crate::AnchorId;
use crate::bayes::likelihood::Likelihood;
use crate::bayes::link::{LinkReading, Scan};
use crate::statistics::median;

/// A link's baseline is the median of this many reports, and so is its present margin. Reports are 15
/// to 30 s apart, so someone who stands in the way for a minute or two changes neither.
const REPORTS: usize = 11;
/// An anchor that has missed this many turns is off, and what it last heard says nothing of the present.
const MISSED_TURNS: u64 = 5;
/// Further links of one anchor are not kept. They are weak ones, since those come last.
const MOST_LINKS: usize = 64;

struct Link<R> {
    /// The margins of its first reports.
    first_db: Vec<f64>,
    /// The latest readings with their margins, oldest first.
    latest: VecDeque<(R, f64)>,
}

struct Listener<R> {
    /// The number of its last report, among those of all anchors.
    reported: u64,
    /// How many it has made, up to one more than a baseline takes.
    turns: usize,
    links: BTreeMap<AnchorId, Link<R>>,
    /// What its last report said of the anchors that it did not name.
    others: Option<R>,
}

/// A link with a baseline. Its `listener` is in the place of a tag, whichever end sends.
#[derive(Clone, Copy, Debug)]
pub struct Comparison {
    pub listener: AnchorId,
    pub anchor: AnchorId,
    pub then_db: f64,
    pub now_db: f64,
}

pub struct LinkLog<R> {
    listeners: BTreeMap<AnchorId, Listener<R>>,
    reports: u64,
}

impl<R: LinkReading> LinkLog<R> {
    pub fn new() -> Self {
        Self {
            listeners: BTreeMap::new(),
            reports: 0,
        }
    }

    /// How many anchors have reported.
    pub fn anchors(&self) -> usize {
        self.listeners.len()
    }

    /// Takes a report, and says whether it adds to any baseline. One from another floor has no `scan`, and
    /// only shows that its anchor is on.
    pub fn add(
        &mut self,
        from: AnchorId,
        scan: Option<&Scan<R>>,
        likelihood: &Likelihood<R>,
    ) -> bool {
        self.reports += 1;
        let new = || Listener {
            reported: 0,
            turns: 0,
            links: BTreeMap::new(),
            others: None,
        };
        let mut listener = self.listeners.remove(&from).unwrap_or_else(new);
        let mut is_kept = listener.turns <= REPORTS;
        if let Some(scan) = scan {
            for &(anchor, _) in scan.heard.iter().filter(|it| it.0 != from) {
                if listener.links.len() < MOST_LINKS && !listener.links.contains_key(&anchor) {
                    // It has been silent for as long as both ends have been on.
                    let turns = self
                        .listeners
                        .get(&anchor)
                        .map_or(0, |it| it.turns.min(listener.turns));
                    let silent = listener
                        .others
                        .map(|it| vec![(it, likelihood.margin_db(it)); turns.saturating_sub(1)]);
                    let latest = VecDeque::from(silent.unwrap_or_default());
                    listener.links.insert(
                        anchor,
                        Link {
                            first_db: latest.iter().map(|it| it.1).collect(),
                            latest,
                        },
                    );
                }
            }
            for (anchor, link) in &mut listener.links {
                // Silence tells of a link only if its other end was on meanwhile.
                let was_on = self
                    .listeners
                    .get(anchor)
                    .is_some_and(|it| it.reported > listener.reported);
                let Some(reading) = scan
                    .of_anchor(*anchor)
                    .filter(|it| was_on || !it.is_silent())
                else {
                    continue;
                };
                let margin_db = likelihood.margin_db(reading);
                if link.first_db.len() < REPORTS {
                    link.first_db.push(margin_db);
                    is_kept = true;
                }
                if link.latest.len() == REPORTS {
                    link.latest.pop_front();
                }
                link.latest.push_back((reading, margin_db));
            }
            listener.others = scan.others;
        }
        (listener.reported, listener.turns) = (self.reports, listener.turns.min(REPORTS) + 1);
        self.listeners.insert(from, listener);
        is_kept
    }

    fn is_on(&self, anchor: AnchorId) -> bool {
        let turn = self.listeners.len() as u64;
        (self.listeners.get(&anchor))
            .is_some_and(|it| self.reports - it.reported < MISSED_TURNS * turn)
    }

    fn links(&self) -> impl Iterator<Item = (AnchorId, AnchorId, &Link<R>)> {
        self.listeners.iter().flat_map(|(&listener, it)| {
            it.links
                .iter()
                .map(move |(&anchor, link)| (listener, anchor, link))
        })
    }

    /// Each link that has a whole baseline, between anchors that are on.
    pub fn comparisons(&self) -> Vec<Comparison> {
        let known = self.links().filter(|&(listener, anchor, link)| {
            link.first_db.len() == REPORTS && self.is_on(listener) && self.is_on(anchor)
        });
        let compare = |(listener, anchor, link): (_, _, &Link<R>)| {
            Some(Comparison {
                listener,
                anchor,
                then_db: median(link.first_db.iter().copied())?,
                now_db: median(link.latest.iter().map(|it| it.1))?,
            })
        };
        known.filter_map(compare).collect()
    }

    /// A link's latest readings, pooled. One that has never been heard has a reading only if that is known
    /// to be for want of signal.
    pub fn reading(&self, listener: AnchorId, anchor: AnchorId) -> Option<R> {
        let own = self.listeners.get(&listener)?;
        let Some(link) = own.links.get(&anchor) else {
            return own.others.filter(|_| self.is_on(anchor));
        };
        let mut pooled = R::default();
        link.latest
            .iter()
            .for_each(|&(reading, _)| pooled += reading);
        Some(pooled)
    }
}
