//! Brings the boards to the settings in the site's register, over the air.
//!
//! It compares what each board last reported with what it is to have, and gives orders until the two
//! agree. So a board that missed an order, or was off, gets it again, and so does one that a restart
//! of the reader interrupted.

use std::collections::BTreeMap;
use std::sync::Arc;

use hashlink::LruCache;
use plils_protocol::advert::Advert;
use plils_protocol::frame::Head;
use plils_protocol::link::ToBoard;
use plils_protocol::message::{Command, Message};
use plils_protocol::order::{MAX_POSTINGS, Order, POSTING_TICKS};
use plils_protocol::schedule::{Plan, Stamp};
use plils_protocol::settings::{Pace, RoleKind};
use plils_protocol::{Key, ReferenceId, TagId};
use plils_site::boards::Register;

use super::frames::MOST_TAGS;
use super::receivers::Receivers;
use super::references::References;
use super::request_bytes;
use crate::ingest::devices::{Decoded, Instruction};

/// From the first advert of a new plan to its start: twice what it needs to cross a large floor.
const PLAN_NOTICE_S: f64 = 20.0;
/// After this long no station holds an order any more, so another may contradict it.
const ORDER_LIFE_S: f64 = POSTING_TICKS as f64 / 1000.0 + 2.0;
/// A sleeping tag hears an order only while it counts, so that is given this long before its frame.
const ORDER_LEAD_S: f64 = 12.0;
/// Settings leave this many postings free for blinks.
const KEPT_FOR_BLINKS: usize = 2;
/// Further requests to blink push out the oldest.
const MOST_BLINKS: usize = 64;
/// A tag that has missed this many frames has left, and gets no orders until it is back.
const MOST_MISSED_FRAMES: f64 = 3.0;

pub(super) struct Steering {
    key: Key,
    register: Arc<Register>,
    /// The pace in each tag's last frame, and when that was sent.
    tags: LruCache<u16, (Pace, f64)>,
    blinks: Vec<(RoleKind, u16)>,
    /// The orders that are going round, each with the time at which it was given.
    posted: Vec<(Order, f64)>,
    /// The revision that is being advertised, and when it starts.
    next_plan: Option<(u32, f64)>,
}

impl Steering {
    pub(super) fn new(key: Key) -> Self {
        Self {
            key,
            register: Arc::default(),
            tags: LruCache::new(MOST_TAGS),
            blinks: Vec::new(),
            posted: Vec::new(),
            next_plan: None,
        }
    }

    pub(super) fn register(&self) -> &Register {
        &self.register
    }

    pub(super) fn instruct(&mut self, instruction: &Instruction) {
        match *instruction {
            Instruction::Keep(ref register) => self.register = register.clone(),
            Instruction::Blink(role, id) => {
                self.blinks.retain(|&known| known != (role, id));
                self.blinks.insert(0, (role, id));
                self.blinks.truncate(MOST_BLINKS);
            }
        }
    }

    pub(super) fn hear(&mut self, head: &Head, sent_s: f64) {
        self.tags.insert(head.id.tag.0, (head.pace, sent_s));
    }

    pub(super) fn tags_to_change(&self) -> Vec<u16> {
        let differs = |id, pace| self.register.pace(id).is_some_and(|wanted| wanted != pace);
        let tags = self
            .tags
            .iter()
            .filter(|&(&id, &(pace, _))| differs(id, pace));
        let mut ids: Vec<_> = tags.map(|(&id, _)| id).collect();
        ids.sort_unstable();
        ids
    }

    /// The commands that are due, as replies to the receivers' ports.
    pub(super) fn orders(
        &mut self,
        receivers: &Receivers,
        references: &References,
        now_s: f64,
    ) -> Vec<Decoded> {
        self.posted
            .retain(|&(_, given_s)| now_s < given_s + ORDER_LIFE_S);
        let Some(plan) = receivers.working_plan() else {
            return Vec::new();
        };
        let earlier = self.posted.len();
        self.post_blinks(plan, now_s);
        if self
            .register
            .plan()
            .is_none_or(|(_, wanted)| wanted == *plan)
        {
            self.post_slots(references, now_s);
            self.post_paces(plan, now_s);
        }

        // One stamp for all receivers of a clock, so that an order is one posting wherever it enters.
        let mut stamps = BTreeMap::new();
        for (.., status) in receivers.working() {
            let latest = stamps.entry(status.now.epoch).or_insert(status.now.tick);
            *latest = status.now.tick.max(*latest);
        }
        let mut replies = Vec::new();
        for (port, settings, status) in receivers.working() {
            let (epoch, tick) = (status.now.epoch, stamps[&status.now.epoch]);
            let stamp = Stamp { epoch, tick };
            let advert = self.advert(settings.revision, &settings.plan, now_s);
            let adoption = advert.map(|advert| Command::adopt(&advert, stamp, &self.key));
            let orders = self.posted[earlier..].iter();
            let postings = orders.map(|&(order, _)| Command::post(order, stamp, &self.key));
            let reply = |it: Message| Decoded::Reply(port, request_bytes(&ToBoard::Command(it)));
            replies.extend(adoption.into_iter().chain(postings).map(reply));
        }
        replies
    }

    /// What to tell a receiver whose plan is `own`, of `revision`.
    fn advert(&mut self, revision: u32, own: &Plan, now_s: f64) -> Option<Advert> {
        let (wanted, plan) = self.register.plan()?;
        if wanted <= revision || !own.can_change_to(&plan) {
            return None;
        }
        let is_under_way =
            |&(known, start_s): &(u32, f64)| known == wanted && now_s < start_s + PLAN_NOTICE_S;
        let next = self
            .next_plan
            .filter(is_under_way)
            .unwrap_or((wanted, now_s + PLAN_NOTICE_S));
        self.next_plan = Some(next);
        Some(Advert {
            revision: wanted,
            starts_in_ms: (1000.0 * (next.1 - now_s)) as u16,
            plan,
        })
    }

    fn has_room_for_settings(&self) -> bool {
        self.posted.len() < MAX_POSTINGS - KEPT_FOR_BLINKS
    }

    /// Whether the tag `id` will count while an order given now goes round. One that has not been
    /// heard may, for all that is known.
    fn is_about_to_count(&self, id: u16, plan: &Plan, now_s: f64) -> bool {
        self.tags.peek(&id).is_none_or(|&(pace, sent_s)| {
            let period_s = f64::from(pace.period_ms(plan).max(1)) / 1000.0;
            let until_s = (sent_s - now_s).rem_euclid(period_s);
            period_s <= ORDER_LEAD_S || (ORDER_LEAD_S / 4.0..ORDER_LEAD_S).contains(&until_s)
        })
    }

    fn post_blinks(&mut self, plan: &Plan, now_s: f64) {
        for (role, id) in std::mem::take(&mut self.blinks) {
            let is_awake = role != RoleKind::Target || self.is_about_to_count(id, plan, now_s);
            if is_awake && self.posted.len() < MAX_POSTINGS {
                self.posted.push((Order::Blink { role, id }, now_s));
            } else {
                self.blinks.push((role, id));
            }
        }
    }

    fn post_slots(&mut self, references: &References, now_s: f64) {
        for (id, slot) in references.slots() {
            let covers = |&(order, _): &(Order, f64)| matches!(order, Order::Slots { first, slots } if usize::from(id.wrapping_sub(first.get())) < slots.len());
            if self
                .register
                .slots
                .get(&id)
                .is_some_and(|&wanted| wanted != slot)
                && self.has_room_for_settings()
                && !self.posted.iter().any(covers)
                && let Some(first) = ReferenceId::new(id)
            {
                let slots =
                    std::array::from_fn(|it| self.register.slots.get(&(id + it as u16)).copied());
                self.posted.push((Order::Slots { first, slots }, now_s));
            }
        }
    }

    fn post_paces(&mut self, plan: &Plan, now_s: f64) {
        for id in self.tags_to_change() {
            let covers = |&(order, _): &(Order, f64)| matches!(order, Order::Pace { first, last, .. } if (first..=last).contains(&TagId(id)));
            let is_present = self.tags.peek(&id).is_some_and(|&(pace, sent_s)| {
                let period_s = f64::from(pace.period_ms(plan)) / 1000.0;
                now_s < sent_s + MOST_MISSED_FRAMES * period_s + ORDER_LIFE_S
            });
            if is_present
                && self.has_room_for_settings()
                && self.is_about_to_count(id, plan, now_s)
                && !self.posted.iter().any(covers)
                && let Some(pace) = self.register.pace(id)
            {
                // One order serves the whole run of ids that are to have this pace.
                let is_alike = |&other: &u16| self.register.pace(other) == Some(pace);
                let first = TagId((0..=id).rev().take_while(is_alike).last().unwrap_or(id));
                let last = TagId((id..=u16::MAX).take_while(is_alike).last().unwrap_or(id));
                self.posted.push((Order::Pace { first, last, pace }, now_s));
            }
        }
    }
}
