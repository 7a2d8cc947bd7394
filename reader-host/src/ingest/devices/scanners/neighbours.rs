//! What the scanners hear of each other, as links.

use std::collections::BTreeMap;

use plils_engine::{AnchorId, Layout, LinkStrength, Observation, Readings, Strengths};
use plils_site::observations::heard_dbm;

/// About as often as references report theirs. It holds four of ESPresense's usual reports.
const PERIOD_S: f64 = 20.0;

#[derive(Default)]
pub(super) struct Neighbours {
    /// By the scanner that sent and the one that heard, the sum in dBm and the count.
    sums: BTreeMap<AnchorId, BTreeMap<AnchorId, (f64, f64)>>,
    due_s: Option<f64>,
}

impl Neighbours {
    pub fn hear(&mut self, sender: AnchorId, link: LinkStrength, now_s: f64) {
        let (sum_dbm, count) = self
            .sums
            .entry(sender)
            .or_default()
            .entry(link.anchor)
            .or_default();
        (*sum_dbm, *count) = (*sum_dbm + link.rssi_dbm, *count + 1.0);
        self.due_s.get_or_insert(now_s + PERIOD_S);
    }

    /// Once a period is over, the mean strengths of each sender, as if that were a tag.
    pub fn take_due(&mut self, layout: &Layout, now_s: f64) -> Vec<Observation> {
        if self.due_s.take_if(|due_s| now_s >= *due_s).is_none() {
            return Vec::new();
        }
        // A recording must read back whatever is heard here.
        let mean = |(anchor, (sum_dbm, count)): (_, (f64, f64))| {
            let rssi_dbm = heard_dbm((100.0 * sum_dbm / count).round() / 100.0).ok()??;
            Some(LinkStrength { anchor, rssi_dbm })
        };
        let of_sender = |(sender, sums): (_, BTreeMap<_, _>)| {
            let links = sums.into_iter().filter_map(mean).collect();
            Observation::of_links(
                layout.name(sender),
                Readings::Strengths(Strengths { links, cut: true }),
            )
        };
        std::mem::take(&mut self.sums)
            .into_iter()
            .map(of_sender)
            .collect()
    }
}
