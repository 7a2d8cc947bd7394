//! How a receiver keeps its part of the network from choking.
//!
//! Past a certain load, tries spoil each other and fewer frames arrive, least of all from far away.
//! Queues then grow, which shows in the age of the frames that do arrive. The receiver answers by
//! asking all targets alike to leave out some of theirs, and slowly asks for less when the age falls.

use plils_protocol::hop::Throttle;

use crate::Instant;

/// The balance of messages that came straight from targets over those that references carried is
/// kept within this, so that it follows a change in a second or so.
const MOST_BALANCE: u8 = 32;
/// About the time that a change of the throttle takes to show.
const REVIEW_EVERY_US: u32 = 1_500_000;
/// The mean age above which the network is overloaded, and that below which it has room. A dozen
/// hops with no queue take a quarter of a second.
const OVERLOADED_TICKS: u32 = 500;
const ROOMY_TICKS: u32 = 300;
/// A route that is healing makes frames old for up to three reviews, and needs no throttle.
const LASTING_REVIEWS: u8 = 4;
/// For this many reviews with room, the throttle falls only at every second one. Targets hear of it
/// seconds late, and a network that has choked again carries far less until it has cleared.
const CAREFUL_REVIEWS: u8 = 16;
/// So few messages in a review are no overload, however old they are.
const LEAST_MESSAGES: u32 = 24;

#[derive(Default)]
pub(super) struct Load {
    pub(super) throttle: Throttle,
    direct_balance: u8,
    /// Since the last review.
    messages: u32,
    age_ticks: u32,
    last_mean_ticks: u32,
    /// Reviews in a row with the same outcome.
    overloaded_reviews: u8,
    roomy_reviews: u8,
    reviewed: Option<Instant>,
}

impl Load {
    pub(super) fn is_crowded(&self) -> bool {
        self.direct_balance > MOST_BALANCE / 2
    }

    pub(super) fn note(&mut self, hops: u8, age_ticks: u32) {
        let step = if hops == 0 { 1 } else { -1 };
        self.direct_balance = self
            .direct_balance
            .saturating_add_signed(step)
            .min(MOST_BALANCE);
        (self.messages, self.age_ticks) = (self.messages + 1, self.age_ticks + age_ticks);
    }

    /// Adjusts the throttle, if it is time to.
    pub(super) fn review(&mut self, now: Instant) {
        let reviewed = *self.reviewed.get_or_insert(now);
        if now.since(reviewed).unsigned_abs() < REVIEW_EVERY_US {
            return;
        }
        let mean_ticks = self.age_ticks / self.messages.max(LEAST_MESSAGES);
        let is_overloaded = mean_ticks > OVERLOADED_TICKS && self.messages >= LEAST_MESSAGES;
        let is_draining = mean_ticks < self.last_mean_ticks - self.last_mean_ticks / 8;
        let streak = |reviews: u8, goes_on: bool| u8::from(goes_on) * reviews.saturating_add(1);
        self.overloaded_reviews = streak(self.overloaded_reviews, is_overloaded);
        self.roomy_reviews = streak(self.roomy_reviews, mean_ticks < ROOMY_TICKS);
        let is_lasting = self.overloaded_reviews >= LASTING_REVIEWS || self.throttle.0 > 0;
        if is_overloaded && is_lasting && !is_draining {
            let step = self.throttle.open_windows().div_ceil(8);
            self.throttle = Throttle(self.throttle.0 + step).min(Throttle::MOST);
        } else {
            // The longer there has been room, the likelier it is that the cause has gone.
            let step = match self.roomy_reviews {
                reviews @ ..CAREFUL_REVIEWS => reviews % 2,
                reviews => reviews / (CAREFUL_REVIEWS / 2),
            };
            self.throttle.0 = self.throttle.0.saturating_sub(step);
        }
        (self.messages, self.age_ticks) = (0, 0);
        (self.last_mean_ticks, self.reviewed) = (mean_ticks, Some(now));
    }
}
