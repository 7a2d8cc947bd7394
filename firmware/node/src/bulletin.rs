//! What a station passes on from the reader: the orders that are going round, and the next plan.

use heapless::Vec;
use plils_protocol::advert::Advert;
use plils_protocol::order::{MAX_POSTINGS, Posting};
use plils_protocol::schedule::Tick;

use crate::member::Member;
use crate::rng::Rng;
use crate::{Instant, Outlet};

#[derive(Default)]
pub(crate) struct Bulletin {
    postings: Vec<Posting, MAX_POSTINGS>,
    /// With the instant at which it starts.
    next_plan: Option<(Advert, Instant)>,
}

impl Bulletin {
    /// Takes a posting that was heard at `tick`, and says whether it is news. When there are too
    /// many, the one that expires first gives way.
    pub(crate) fn post(&mut self, posting: Posting, tick: Tick) -> bool {
        if posting.remaining(tick).is_none() || self.postings.contains(&posting) {
            return false;
        }
        if self.postings.push(posting).is_ok() {
            return true;
        }
        let first = self.postings.iter_mut().min_by_key(|it| it.remaining(tick));
        let replaced = first.filter(|it| it.remaining(tick) < posting.remaining(tick));
        replaced.map(|it| *it = posting).is_some()
    }

    /// Drops the postings that have expired by `tick`.
    pub(crate) fn expire(&mut self, tick: Tick) {
        self.postings.retain(|it| it.remaining(tick).is_some());
    }

    /// Drops all postings, whose expiry means nothing by another clock.
    pub(crate) fn clear(&mut self) {
        self.postings.clear();
    }

    /// One of the postings. It is drawn at random, since any rota could keep step with the levels.
    pub(crate) fn pick(&self, rng: &mut Rng) -> Option<Posting> {
        let index = rng.below(self.postings.len() as u16);
        self.postings.get(index as usize).copied()
    }

    /// Takes the advert of a plan that is later than the station's own. Hearing it again does not
    /// put it off.
    pub(crate) fn announce(&mut self, advert: Advert, now: Instant) {
        let is_news = |(known, _): &(Advert, _)| known.revision < advert.revision;
        if self.next_plan.as_ref().is_none_or(is_news) {
            let start = now + 1000 * u32::from(advert.starts_in_ms);
            self.next_plan = Some((advert, start));
        }
    }

    pub(crate) fn has_next_plan(&self) -> bool {
        self.next_plan.is_some()
    }

    /// Has the next plan taken up, if it is due.
    pub(crate) fn start_plan(&mut self, now: Instant, outlet: &mut impl Outlet) {
        if let Some((advert, _)) = self.next_plan.take_if(|(_, start)| now.has_reached(*start)) {
            outlet.amend(advert.into());
        }
    }

    /// What to advertise at `now`. No board can lack a site's first plan.
    pub(crate) fn advert(&self, member: &Member, now: Instant) -> Option<Advert> {
        match &self.next_plan {
            Some((advert, start)) => Some(Advert {
                starts_in_ms: (start.since(now) / 1000).max(0) as u16,
                ..advert.clone()
            }),
            None => (member.revision > 0).then(|| Advert {
                revision: member.revision,
                starts_in_ms: 0,
                plan: member.schedule.plan().clone(),
            }),
        }
    }
}
