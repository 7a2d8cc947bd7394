//! Whatever is encoded decodes again, and damage is refused.

use plils_protocol::beacon::{Beacon, Half};
use plils_protocol::frame::{Entry, Frame, FrameId, Head, MAX_ENTRIES, Part};
use plils_protocol::link::{
    Activity, Deframer, LinkError, Message, RadioFault, Status, Suspects, ToReader,
};
use plils_protocol::packet::PacketError;
use plils_protocol::roll::{Page, Roll};
use plils_protocol::schedule::{Plan, Tick};
use plils_protocol::settings::{Identity, Pace, Record, RoleKind, Settings};
use plils_protocol::{Level, ReferenceId, TagId};
use proptest::collection::{btree_map, btree_set, vec};
use proptest::prelude::*;

fn reference() -> impl Strategy<Value = ReferenceId> {
    (1..=ReferenceId::MAX).prop_map(|number| ReferenceId::new(number).unwrap())
}

prop_compose! {
    fn beacon()(
        reference in reference(),
        (network, level, tick, plan_mark, board_mark, number, bits) in any::<(u16, u8, u32, u16, u8, u8, [u8; 16])>(),
    ) -> Beacon {
        let (level, tick, roll) = (Level::from_bits(level), Tick(tick), Page { number, bits });
        Beacon { network, reference, level, tick, plan_mark, board_mark, roll }
    }
}

prop_compose! {
    fn frame()(
        heard in btree_map(reference(), any::<[u8; 4]>(), 0..=MAX_ENTRIES),
        (tag, sequence, board_mark, tick, battery_mv, cut) in any::<(u16, u16, u8, u32, u16, bool)>(),
        (report_every, recoveries) in any::<(u8, u8)>(),
        sent in 1..=u8::MAX,
        clash in proptest::option::of(reference()),
    ) -> Frame {
        let id = FrameId { tag: TagId(tag), sequence, board_mark };
        let entry = |(reference, heard): (_, [u8; 4])| Entry { reference, heard: heard.map(|n| n.min(sent)) };
        Frame {
            head: Head { id, tick: Tick(tick), battery_mv, sent, cut, clash, report_every, recoveries },
            entries: heard.into_iter().map(entry).collect(),
        }
    }
}

fn message() -> impl Strategy<Value = ToReader> {
    prop_oneof![
        any::<(u16, [u8; 32])>().prop_map(|(network, packet)| ToReader::Part { network, packet }),
        (any::<(u16, u16)>(), vec(reference(), 0..2000)).prop_map(|((network, receiver), ids)| {
            let mut present = Roll::default();
            ids.into_iter().for_each(|id| present.insert(id));
            ToReader::Roll {
                network,
                receiver,
                present,
            }
        }),
    ]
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
    fn each_half_gives_the_whole_beacon(beacon in beacon(), bit in 0_usize..256) {
        for half in [Half::First, Half::Second] {
            let mut packet = beacon.encode_half(half);
            prop_assert_eq!(Beacon::decode_half(&packet), Ok((beacon, half)));
            prop_assert_eq!(Part::decode(&packet), Err(PacketError::Checksum));
            packet[bit / 8] ^= 1 << (bit % 8);
            prop_assert_eq!(Beacon::decode_half(&packet), Err(PacketError::Checksum));
        }
    }

    #[test]
    fn a_frame_survives_and_a_flipped_bit_does_not(frame in frame(), bit in 0_usize..2048) {
        let mut bytes = frame.encode();
        prop_assert_eq!(Frame::decode(&bytes), Ok(frame.clone()));
        bytes[bit / 8 % (32 * frame.parts().count())] ^= 1 << (bit % 8);
        prop_assert!(Frame::decode(&bytes).is_err());
    }

    #[test]
    fn parts_of_two_frames_do_not_mix(first in frame(), second in frame()) {
        prop_assume!(first.parts().count() > 1 && first.head.id != second.head.id);
        let mut bytes = first.encode();
        bytes[32..64].copy_from_slice(&second.encode()[32..64]);
        prop_assert!(Frame::decode(&bytes).is_err());
    }

    #[test]
    fn a_count_above_sent_is_refused(mut frame in frame()) {
        prop_assume!(!frame.entries.is_empty() && frame.head.sent < u8::MAX);
        frame.entries[0].heard[3] = frame.head.sent + 1;
        prop_assert_eq!(Frame::decode(&frame.encode()), Err(PacketError::Field("count")));
    }

    #[test]
    fn a_roll_passes_on_whole_through_its_pages(ids in btree_set(reference(), 1..40)) {
        let (mut known, mut learnt) = (Roll::default(), Roll::default());
        ids.iter().for_each(|&id| known.insert(id));
        (0..8).for_each(|choice| learnt.merge(&known.page(choice)));
        prop_assert!(learnt.iter().eq(ids));
    }

    #[test]
    fn noise_costs_only_the_message_it_touches(
        messages in vec(message(), 3),
        noise in vec(any::<u8>(), 0..400),
        cut in 2_usize..40,
    ) {
        let wire: Vec<_> = messages.iter().map(Message::encode).collect();
        let damaged = [&wire[1][..wire[1].len() - cut], &noise, &[0]].concat();
        let outcomes = deframe(&[&wire[0][..], &damaged, &wire[2]].concat());
        prop_assert!(outcomes.len() >= 3);
        let intact: Vec<_> = outcomes.iter().flatten().collect();
        prop_assert_eq!(intact, [&messages[0], &messages[2]]);
    }

    #[test]
    fn a_record_cut_short_by_a_power_loss_is_not_read(written in 0_usize..63) {
        let record = Record { generation: 1, settings: Some(crate::golden::settings()) };
        let mut bytes = record.encode().unwrap();
        bytes[written..].fill(0xff);
        prop_assert_eq!(Record::decode(&bytes), None);
    }
}

#[test]
fn the_largest_values_fit() {
    let settings = Some(Settings {
        serial: u32::MAX,
        identity: Identity::Target {
            id: TagId(u16::MAX),
            uplink_slot: u16::MAX,
            pace: Pace::FULL,
        },
        plan: Plan {
            network: u16::MAX,
            window_ms: u16::MAX,
            ..crate::golden::settings().plan
        },
    });
    assert!(
        Record {
            generation: u32::MAX,
            settings: settings.clone()
        }
        .encode()
        .is_ok()
    );
    let highest = ReferenceId::new(ReferenceId::MAX);
    let status = ToReader::Status(Status {
        role: RoleKind::Target,
        firmware: [u8::MAX; 3],
        settings,
        activity: Activity::Failed(RadioFault::Missing),
        recoveries: u16::MAX,
        dropped: u32::MAX,
        suspects: Suspects {
            clash: highest,
            other_plan: highest,
        },
    });
    assert_eq!(deframe(&status.encode()), [Ok(status)]);
}
