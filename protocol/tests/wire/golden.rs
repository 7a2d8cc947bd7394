//! Fixed bytes, worked out from `docs/protocol.md` by a separate program. Boards in the field and
//! their stored settings depend on them.

use plils_protocol::beacon::Beacon;
use plils_protocol::frame::{Entry, Frame, FrameId, Head};
use plils_protocol::link::{
    Activity, Deframer, LinkError, Message, RadioFault, Status, Suspects, ToBoard, ToReader,
};
use plils_protocol::packet::address;
use plils_protocol::roll::Roll;
use plils_protocol::schedule::{DEFAULT_UPLINK_CHANNELS, Plan, Tick, spread_channels};
use plils_protocol::settings::{Identity, Record, RoleKind, Settings};
use plils_protocol::{Level, ReferenceId, TagId};

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn id(number: u16) -> ReferenceId {
    ReferenceId::new(number).unwrap()
}

pub fn settings() -> Settings {
    Settings {
        serial: 0x1234_5678,
        identity: Identity::Reference { id: id(7), slot: 6 },
        plan: Plan {
            network: 1,
            slots: 10,
            channels: spread_channels(8),
            uplink_channels: DEFAULT_UPLINK_CHANNELS,
            window_ms: 1000,
            frame_parts: 3,
        },
    }
}

fn frame() -> Frame {
    let entries = [
        (7, [12, 40, 48, 48]),
        (2, [0, 3, 30, 47]),
        (1000, [0, 0, 0, 6]),
    ];
    Frame {
        head: Head {
            id: FrameId {
                tag: TagId(300),
                sequence: 5,
                board_mark: 0x78,
            },
            tick: Tick(123_998),
            battery_mv: 3700,
            sent: 48,
            cut: true,
            clash: Some(id(9)),
            report_every: 1,
            recoveries: 2,
        },
        entries: entries
            .iter()
            .map(|&(number, heard)| Entry {
                reference: id(number),
                heard,
            })
            .collect(),
    }
}

#[test]
fn beacon_bytes() {
    let mut roll = Roll::default();
    [1, 2, 7]
        .into_iter()
        .for_each(|number| roll.insert(id(number)));
    let beacon = Beacon {
        network: 1,
        reference: id(7),
        level: Level::Minus6,
        tick: Tick(123_466),
        plan_mark: settings().schedule().unwrap().mark(),
        board_mark: settings().board_mark(),
        roll: roll.page(0),
    };
    let halves = [
        "0100070002004ae20100a9a57800860000000000000000000000000000006f60",
        "0100070002014ae20100a9a57800860000000000000000000000000000001464",
    ];
    assert_eq!(hex(&beacon.encode()), halves.concat());
    assert_eq!(hex(&address(1)), "9d623ab4c6");
}

#[test]
fn frame_bytes() {
    let parts = [
        "2c01050078205ee40100740e30010900010207800c28303002a000031e2fef36",
        "2c0105007821e8e300000006000000000000000000000000000000000000c79f",
    ];
    assert_eq!(hex(&frame().encode()), parts.concat() + &"00".repeat(192));
}

#[test]
fn link_bytes() {
    assert_eq!(hex(&ToBoard::Describe.encode()), "020105be23c25800");
    assert_eq!(
        hex(&ToBoard::Configure(settings()).encode()),
        "080101f8acd19101190706010a08020d18232f3a4550081e344ae80703a086eaec00"
    );
    let part = ToReader::Part {
        network: 1,
        packet: frame().parts().last().unwrap(),
    };
    assert_eq!(
        hex(&part.encode()),
        "070101012c0105057821e8e301010206010101010101010101010101010101010107c79f2acf7aed00"
    );
    let status = ToReader::Status(Status {
        role: RoleKind::Reference,
        firmware: [0, 1, 0],
        settings: Some(settings()),
        activity: Activity::Failed(RadioFault::NeverSends),
        recoveries: 3,
        dropped: 200,
        suspects: Suspects {
            clash: Some(id(9)),
            other_plan: None,
        },
    });
    let expected = "0201010102010701f8acd191011c0706010a08020d18232f3a4550081e344ae80703040203c8010109053fec66a300";
    assert_eq!(hex(&status.encode()), expected);
}

#[test]
fn a_later_version_is_told_from_damage() {
    let mut deframer = Deframer::default();
    let outcome = [7, 2, 7, 222, 229, 139, 237, 0]
        .into_iter()
        .find_map(|byte| deframer.push::<ToBoard>(byte));
    assert_eq!(outcome, Some(Err(LinkError::Version(2))));
}

#[test]
fn record_bytes() {
    let record = Record {
        generation: 2,
        settings: Some(settings()),
    };
    let bytes = record.encode().unwrap();
    let lines = [
        "010201f8acd19101000706010a08020d18232f3a4550081e344ae80703000000",
        "000000000000000000000000000000000000000000000000000000000000c644",
    ];
    assert_eq!(hex(&bytes), lines.concat());
    assert_eq!(Record::decode(&bytes), Some(record));
    assert_eq!(Record::decode(&[0xff; 64]), None);
}
