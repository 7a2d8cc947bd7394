//! Whatever is encoded decodes again, and damage and forgery are refused.

use plils_protocol::advert::Advert;
use plils_protocol::beacon::{Beacon, Half, Hello};
use plils_protocol::counts::{Entry, MAX_ENTRIES};
use plils_protocol::frame::{Frame, FrameId, Head};
use plils_protocol::hop::{self, Ack, Assembly, Hop, MAX_PARTS};
use plils_protocol::link::{
    Activity, Deframer, Delivery, Framed, LinkError, RadioFault, ReceiverStatus, Status, Suspects,
    ToReader,
};
use plils_protocol::message::{Command, MAX_MESSAGE_BYTES, Message, Proof, Unchecked, mac_of};
use plils_protocol::order::{Order, POSTING_TICKS, Posting};
use plils_protocol::packet::{Packet, PacketError};
use plils_protocol::report::{Health, Report, Workload};
use plils_protocol::route::{Cost, Route};
use plils_protocol::schedule::{Epoch, Plan, Stamp, Tick};
use plils_protocol::settings::{Identity, Pace, Record, RoleKind, Settings};
use plils_protocol::{Key, Level, ReferenceId, Station, TagId};
use proptest::collection::{btree_map, vec};
use proptest::option;
use proptest::prelude::*;
use proptest::strategy::ValueTree;

use crate::golden::{EPOCH, KEY, settings};

const HOP: Hop = Hop {
    to: Station::receiver(3),
    hops: 4,
    cost: Cost(48),
};

fn reference() -> impl Strategy<Value = ReferenceId> {
    (1..=ReferenceId::MAX).prop_map(|number| ReferenceId::new(number).unwrap())
}

fn pace() -> impl Strategy<Value = Pace> {
    any::<(u8, u8)>().prop_map(|(sweeps, report_every)| Pace {
        sweeps,
        report_every,
    })
}

fn route() -> impl Strategy<Value = Route> {
    let station = prop_oneof![
        reference().prop_map(Station::from),
        any::<u16>().prop_map(Station::receiver)
    ];
    (0..=Cost::NONE.0, option::of(station)).prop_map(|(cost, next)| Route {
        cost: Cost(cost),
        next,
    })
}

fn order() -> impl Strategy<Value = Order> {
    prop_oneof![
        (
            reference(),
            [
                option::of(0_u8..128),
                option::of(0_u8..128),
                option::of(0_u8..128),
                option::of(0_u8..128),
                option::of(0_u8..128)
            ]
        )
            .prop_map(|(first, slots)| Order::Slots { first, slots }),
        (any::<(u16, u16)>(), pace()).prop_map(|((first, last), pace)| Order::Pace {
            first: TagId(first),
            last: TagId(last),
            pace
        }),
        (0_usize..3, any::<u16>()).prop_map(|(role, id)| Order::Blink {
            role: RoleKind::ALL[role],
            id
        }),
    ]
}

prop_compose! {
    fn beacon()(
        (reference, route, order) in (reference(), route(), option::of(order())),
        (level, is_first, epoch, tick, plan_mark, board_mark, is_served) in any::<(u8, bool, u32, u32, u16, u8, bool)>(),
    ) -> Beacon {
        let (level, stamp) = (Level::from_bits(level), Stamp { epoch: Epoch(epoch), tick: Tick(tick) });
        let half = if is_first { Half::First } else { Half::Second };
        let posting = order.map(|it| Posting::new(it, stamp.tick));
        Beacon { reference, level, half, stamp, plan_mark, board_mark, is_served, route, posting }
    }
}

prop_compose! {
    fn frame()(
        heard in btree_map(reference(), any::<[u8; 4]>(), 0..=MAX_ENTRIES),
        (tag, sequence, board_mark, tick, battery_mv, cut) in any::<(u16, u16, u8, u32, u16, bool)>(),
        (pace, recoveries, retries) in (pace(), any::<u8>(), any::<u8>()),
        sent in 1..=u8::MAX,
        clash in option::of(reference()),
    ) -> Frame {
        let id = FrameId { tag: TagId(tag), sequence, board_mark };
        let entry = |(reference, heard): (_, [u8; 4])| Entry { reference, heard: heard.map(|n| (n / 64 * n.min(85)).min(sent)) };
        Frame {
            head: Head { id, tick: Tick(tick), battery_mv, sent, cut, clash, pace, recoveries, retries },
            entries: heard.into_iter().map(entry).collect(),
        }
    }
}

fn delivery() -> impl Strategy<Value = ToReader> {
    (any::<(u16, u8)>(), frame()).prop_map(|((age_ms, hops), frame)| {
        let message = frame.seal(EPOCH, &KEY);
        ToReader::Delivery(Delivery {
            epoch: EPOCH,
            age_ms,
            hops,
            message,
        })
    })
}

fn parts(message: &Message) -> Vec<Packet> {
    let bytes = message.bytes();
    (0..hop::parts(bytes.len()))
        .map(|it| HOP.part(bytes, it))
        .collect()
}

/// The frames that a station would take from `packets`.
fn assemble(packets: &[Packet]) -> Vec<Frame> {
    let mut assembly = Assembly::default();
    let take = |packet| {
        let message = Unchecked::new(assembly.add(packet)?.1).ok()?;
        Frame::read(&message.open(EPOCH, &KEY).ok()?).ok()
    };
    packets.iter().filter_map(take).collect()
}

fn deframe(bytes: &[u8]) -> Vec<Result<ToReader, LinkError>> {
    let mut deframer = Deframer::default();
    bytes
        .iter()
        .filter_map(|&byte| deframer.push(byte))
        .collect()
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_beacon_opens_only_unchanged_and_with_its_key(beacon in beacon(), bit in 0_usize..256) {
        let mut packet = beacon.seal(&KEY);
        prop_assert_eq!(Beacon::open(&packet, &KEY), Ok(beacon));
        prop_assert_eq!(Beacon::open(&packet, &Key::SIMULATED), Err(PacketError::Unauthentic));
        packet[bit / 8] ^= 1 << (bit % 8);
        prop_assert!(Beacon::open(&packet, &KEY).is_err() && Hello::open(&packet, &KEY).is_err());
        prop_assert!(Advert::open(&packet, &settings().plan, &KEY).is_err());
    }

    #[test]
    fn an_order_survives_and_expires(order in order(), tick in 0_u32..2_000_000_000) {
        let message = Command::post(order, Stamp { epoch: EPOCH, tick: Tick(tick) }, &KEY);
        let posting = Posting::new(order, Tick(tick));
        let command = Command::read(&message.open(EPOCH, &KEY).unwrap(), &settings().plan);
        prop_assert_eq!((command, posting.order()), (Ok(Command::Post(posting)), Some(order)));
        prop_assert!(posting.remaining(Tick(tick + POSTING_TICKS)).is_some());
        prop_assert!(posting.remaining(Tick(tick + POSTING_TICKS + 1024)).is_none());
    }

    #[test]
    fn a_frame_survives_its_hop_and_a_flipped_bit_does_not(frame in frame(), bit in 0_usize..2048) {
        let message = frame.seal(EPOCH, &KEY);
        prop_assert_eq!(assemble(&parts(&message)), [frame]);
        prop_assert!(message.open(Epoch(EPOCH.0 + 1), &KEY).is_err());
        let mut bytes = message.bytes().to_vec();
        bytes[bit / 8 % message.bytes().len()] ^= 1 << (bit % 8);
        prop_assert!(Message::from_bytes(&bytes).unwrap().open(EPOCH, &KEY).is_err());
    }

    #[test]
    fn parts_of_two_frames_do_not_mix_and_spoil_no_third(frames in vec(frame(), 3)) {
        let [mut first, second, third] = [0, 1, 2].map(|it| parts(&frames[it].seal(EPOCH, &KEY)));
        prop_assume!(first.len() > 1 && second.len() > 1);
        first[1] = second[1];
        prop_assert_eq!(assemble(&[first, third].concat()), &frames[2..]);
    }

    #[test]
    fn an_ack_answers_only_its_own_message(frames in vec(frame(), 2), route in route()) {
        let [own, other] = [0, 1].map(|it| mac_of(frames[it].seal(EPOCH, &KEY).bytes()));
        let ack = Ack { from: HOP.to, cost: route.cost, is_taken: true, is_crowded: false, throttle: Default::default() };
        prop_assert_eq!(Ack::open(&ack.seal(own, &KEY), own, &KEY), Ok(ack));
        prop_assert!(Ack::open(&ack.seal(own, &KEY), other, &KEY).is_err());
    }

    #[test]
    fn a_report_survives(frame in frame(), reference in reference(), route in route(), counts in any::<[u16; 5]>()) {
        let [relayed, retries, dropped, late_beacons, recoveries] = counts.map(|it| it.saturating_sub(30_000));
        let Frame { head, mut entries } = frame;
        entries.truncate(plils_protocol::report::MAX_LINKS);
        let health = Health {
            reference, route, tick: head.tick, board_mark: head.id.board_mark, firmware: [1, 2, 3], slot: 9,
            workload: Workload { relayed, retries, dropped, late_beacons, recoveries },
            suspects: Suspects { clash: head.clash, other_plan: None, other_key: Some(reference) },
            sent: head.sent, cut: head.cut,
        };
        let message = Message::sealed(EPOCH, &KEY, |it| health.draft(&entries, it));
        prop_assert_eq!(Report::read(&message.open(EPOCH, &KEY).unwrap()), Ok(Report { health, links: entries }));
    }

    /// As from a board that has the key and a fault.
    #[test]
    fn any_sealed_bytes_give_a_sound_message_or_an_error(kind in 0_u8..7, rest in vec(any::<u8>(), 0..MAX_MESSAGE_BYTES)) {
        let mut message = Message::from_bytes(&[&[kind], &rest[..]].concat()).unwrap();
        message.seal(EPOCH, &KEY);
        if let Ok(opened) = message.open(EPOCH, &KEY) {
            let _ = (Report::read(&opened), Proof::read(&opened), Command::read(&opened, &settings().plan));
            if let Ok(Frame { head, entries }) = Frame::read(&opened) {
                prop_assert!(head.sent > 0 && entries.is_sorted_by(|a, b| a.reference < b.reference));
                prop_assert!(entries.iter().flat_map(|it| it.heard).all(|count| count <= head.sent));
            }
        }
    }

    #[test]
    fn any_packets_assemble_to_nothing(mut packets in vec(any::<Packet>(), 8)) {
        (0..).zip(&mut packets).for_each(|(index, packet)| packet[1] = index << 3);
        prop_assert!(assemble(&packets).is_empty());
    }

    #[test]
    fn noise_costs_only_the_message_it_touches(
        messages in vec(delivery(), 3),
        noise in vec(any::<u8>(), 0..400),
        cut in 2_usize..30,
    ) {
        let wire: Vec<_> = messages.iter().map(Framed::encode).collect();
        let damaged = [&wire[1][..wire[1].len() - cut], &noise, &[0]].concat();
        let outcomes = deframe(&[&wire[0][..], &damaged, &wire[2]].concat());
        prop_assert!(outcomes.len() >= 3);
        let intact: Vec<_> = outcomes.iter().flatten().collect();
        prop_assert_eq!(intact, [&messages[0], &messages[2]]);
    }

    #[test]
    fn a_record_cut_short_by_a_power_loss_is_not_read(written in 0_usize..63) {
        let record = Record { generation: 1, settings: Some((settings(), KEY)) };
        let mut bytes = record.encode();
        bytes[written..].fill(0xff);
        prop_assert_eq!(Record::decode(&bytes), None);
    }
}

#[test]
fn the_longest_frame_fits() {
    // The steps between ids cost most when they are as even as powers of two allow.
    let entry = |n: u16| Entry {
        reference: ReferenceId::new(32 * n + 32).unwrap(),
        heard: [u8::MAX; 4],
    };
    let mut frame = frame().new_tree(&mut Default::default()).unwrap().current();
    (frame.head.sent, frame.entries) = (u8::MAX, (1..=MAX_ENTRIES as u16).map(entry).collect());
    let message = frame.seal(EPOCH, &KEY);
    assert_eq!(message.bytes().len(), 194);
    assert!(parts(&message).len() <= MAX_PARTS.into());
    assert_eq!(assemble(&parts(&message)), [frame]);
}

#[test]
fn the_largest_values_fit() {
    let settings = Settings {
        serial: u32::MAX,
        identity: Identity::Target {
            id: TagId(u16::MAX),
            pace: Pace::FULL,
        },
        plan: Plan {
            network: u16::MAX,
            window_ms: u16::MAX,
            ..settings().plan
        },
        revision: u32::MAX,
    };
    let record = Record {
        generation: u32::MAX,
        settings: Some((settings.clone(), KEY)),
    };
    assert_eq!(Record::decode(&record.encode()), Some(record));
    let (highest, epoch) = (ReferenceId::new(ReferenceId::MAX), Epoch(u32::MAX));
    let status = ToReader::Status(Status {
        role: RoleKind::Target,
        firmware: [u8::MAX; 3],
        settings: Some(settings),
        key_check: Some(u32::MAX),
        activity: Activity::Failed(RadioFault::Missing),
        recoveries: u16::MAX,
        dropped: u32::MAX,
        suspects: Suspects {
            clash: highest,
            other_plan: highest,
            other_key: highest,
        },
        receiver: Some(ReceiverStatus {
            now: Stamp {
                epoch,
                tick: Tick(u32::MAX),
            },
            worst_offset_us: u16::MAX,
            throttle: Default::default(),
        }),
    });
    let delivery = ToReader::Delivery(Delivery {
        epoch,
        age_ms: u16::MAX,
        hops: u8::MAX,
        message: Message::from_bytes(&[1; MAX_MESSAGE_BYTES]).unwrap(),
    });
    for message in [status, delivery] {
        assert_eq!(deframe(&message.encode()), [Ok(message)]);
    }
}
