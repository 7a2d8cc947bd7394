//! Fixed bytes, worked out from `docs/protocol.md` by a separate program. Boards in the field and
//! their stored settings depend on them.

use plils_protocol::advert::Advert;
use plils_protocol::beacon::{BEACON_BYTES, Beacon, Half, Hello};
use plils_protocol::counts::Entry;
use plils_protocol::frame::{FRAME_BYTES, Frame, FrameId, Head};
use plils_protocol::hop::{Ack, Hop, Throttle};
use plils_protocol::link::{
    Activity, Deframer, Delivery, Framed, LinkError, RadioFault, Status, Suspects, ToBoard,
    ToReader,
};
use plils_protocol::message::{Challenge, Command, Message, mac_of};
use plils_protocol::order::{Order, Posting};
use plils_protocol::packet::address;
use plils_protocol::report::{Health, Workload};
use plils_protocol::route::{Cost, Route};
use plils_protocol::schedule::{DEFAULT_UPLINK_CHANNELS, Epoch, Plan, Stamp, Tick};
use plils_protocol::settings::{Identity, Pace, Record, RoleKind, Settings};
use plils_protocol::{Key, Level, ReferenceId, Station, TagId};

pub const KEY: Key = Key([0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15]);
pub const EPOCH: Epoch = Epoch(0xa1b2_c3d4);
const RECEIVER: Station = Station::receiver(1);
const ROUTE: Route = Route {
    cost: Cost(37),
    next: Some(RECEIVER),
};
const ORDER: Order = Order::Pace {
    first: TagId(100),
    last: TagId(250),
    pace: Pace {
        sweeps: 8,
        report_every: 60,
    },
};

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn id(number: u16) -> ReferenceId {
    ReferenceId::new(number).unwrap()
}

fn stamp(tick: u32) -> Stamp {
    Stamp {
        epoch: EPOCH,
        tick: Tick(tick),
    }
}

fn entry((number, heard): (u16, [u8; 4])) -> Entry {
    let reference = id(number);
    Entry { reference, heard }
}

pub fn settings() -> Settings {
    Settings {
        serial: 0x1234_5678,
        identity: Identity::Reference { id: id(7), slot: 6 },
        plan: Plan {
            network: 1,
            slots: 10,
            channels: [5, 19, 34, 42, 49, 60, 69, 77].into(),
            uplink_channels: DEFAULT_UPLINK_CHANNELS,
            window_ms: 1000,
            frame_parts: 3,
        },
        revision: 9,
    }
}

fn frame() -> Message {
    let entries = [
        (2, [0, 3, 30, 47]),
        (7, [12, 40, 48, 48]),
        (1000, [0, 0, 0, 6]),
    ];
    let frame = Frame {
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
            pace: Pace::FULL,
            recoveries: 2,
            retries: 3,
        },
        entries: entries.map(entry).into(),
    };
    frame.seal(EPOCH, &KEY)
}

#[test]
fn beacon_hello_and_advert_bytes() {
    let posting = Some(Posting::new(ORDER, Tick(123_466)));
    let half = |half| Beacon {
        reference: id(7),
        level: Level::Minus6,
        half,
        stamp: stamp(123_466),
        plan_mark: settings().schedule().unwrap().mark(),
        board_mark: settings().board_mark(),
        is_served: true,
        route: ROUTE,
        posting,
    };
    assert_eq!(
        [Half::First, Half::Second].map(|it| hex(&half(it).seal(&KEY))),
        [
            "07504ae20100d4c3b2a1012c8178ab178800026400fa00083c00b1df90fe657c",
            "07704ae20100d4c3b2a1012c8178ab178800026400fa00083c004b388e7ed9c4"
        ]
    );
    let hello = Hello {
        receiver: RECEIVER,
        stamp: stamp(123_466),
        cost: Cost(640),
        posting,
    };
    assert_eq!(
        hex(&hello.seal(&KEY)),
        "018c4ae20100d4c3b2a10000140000008800026400fa00083c00b56dc1d7b58e"
    );
    let advert = Advert {
        revision: 9,
        starts_in_ms: 20_000,
        plan: settings().plan,
    };
    assert_eq!(
        hex(&advert.seal(id(7).into(), &KEY)),
        "079009000000204ee8030a03080513222a313c454d000000000005189145eb1a"
    );
    assert_eq!(hex(&address(1)), "9d623ab4c6");
    assert_eq!((BEACON_BYTES, FRAME_BYTES), (64, 256));
}

#[test]
fn frame_and_ack_bytes() {
    let hop = Hop {
        to: RECEIVER,
        hops: 2,
        cost: Cost(37),
    };
    assert_eq!(
        [0, 1].map(|index| hex(&hop.part(frame().bytes(), index))),
        [
            "0104240205012c015ee401000500740e7830ff010203091c6af05e0683c23080",
            "010ce13700fcc1b876fbe6000000000000000000000000000000000000000000"
        ]
    );
    let ack = Ack {
        from: RECEIVER,
        cost: Cost(37),
        is_taken: true,
        is_crowded: true,
        throttle: Throttle(4),
    };
    assert_eq!(
        hex(&ack.seal(mac_of(frame().bytes()), &KEY)),
        "0184250003040000000000000000000000000000000000000000792c4805cb16"
    );
}

#[test]
fn report_challenge_and_command_bytes() {
    let health = Health {
        reference: id(7),
        tick: Tick(123_998),
        board_mark: 0x78,
        firmware: [0, 2, 0],
        slot: 6,
        route: ROUTE,
        workload: Workload {
            relayed: 300,
            retries: 20,
            recoveries: 1,
            ..Workload::default()
        },
        suspects: Suspects {
            other_plan: Some(id(4)),
            ..Suspects::default()
        },
        sent: 8,
        cut: false,
    };
    let links = [(6, [0, 1, 7, 8]), (8, [0, 0, 0, 5])].map(entry);
    let report = Message::sealed(EPOCH, &KEY, |it| health.draft(&links, it));
    assert_eq!(
        hex(report.bytes()),
        "0207005ee40100000200780608012c0159025200300000000200206871a80b1f75cc0abf07"
    );
    let challenge = Challenge::seal(stamp(123_998), 0xdead_beef, &KEY);
    assert_eq!(hex(challenge.bytes()), "0000005ee40100efbeadde46504c9be334");
    let command = Command::post(ORDER, stamp(123_998), &KEY);
    assert_eq!(
        hex(command.bytes()),
        "0300005ee40100026400fa00083c00ce51e296b4fa"
    );
}

#[test]
fn link_bytes() {
    assert_eq!(hex(&ToBoard::Describe.encode()), "0202057d70ef7300");
    assert_eq!(
        hex(&ToBoard::Configure(settings(), KEY).encode()),
        "080201f8acd19101160706010a080513222a313c454d081e344ae8070309140102030405060708090a0b0c0d0e0f65c9aafe00"
    );
    let delivery = ToReader::Delivery(Delivery {
        epoch: EPOCH,
        age_ms: 140,
        hops: 2,
        message: frame(),
    });
    assert_eq!(
        hex(&delivery.encode()),
        "120201d487cb8d0a8c010224012c015ee401020515740e7830ff010203091c6af05e0683c23080e1370bfcc1b876fbe69c1896f100"
    );
    let status = ToReader::Status(Status {
        role: RoleKind::Reference,
        firmware: [0, 2, 0],
        settings: Some(settings()),
        key_check: Some(KEY.check()),
        activity: Activity::Failed(RadioFault::NeverSends),
        recoveries: 3,
        dropped: 200,
        suspects: Suspects {
            clash: Some(id(9)),
            ..Suspects::default()
        },
        receiver: None,
    });
    assert_eq!(
        hex(&status.encode()),
        "0202010102020701f8acd19101230706010a080513222a313c454d081e344ae807030901a6f285eb03040203c80101090101059d7053b700"
    );
}

#[test]
fn a_later_version_is_told_from_damage() {
    let mut deframer = Deframer::default();
    let outcome = [7, 3, 7, 159, 212, 144, 244, 0]
        .into_iter()
        .find_map(|byte| deframer.push::<ToBoard>(byte));
    assert_eq!(outcome, Some(Err(LinkError::Version(3))));
}

#[test]
fn record_bytes() {
    let record = Record {
        generation: 2,
        settings: Some((settings(), KEY)),
    };
    let bytes = record.encode();
    let lines = [
        "020200000001060007007856341209000000000102030405060708090a0b0c0d",
        "0e0f0100081e344ae8030a03080513222a313c454d000000000000000000303a",
    ];
    assert_eq!(hex(&bytes), lines.concat());
    assert!(
        !format!("{record:?}").contains("13, 14, 15"),
        "the key is never printed"
    );
    assert_eq!(Record::decode(&bytes), Some(record));
    assert_eq!(Record::decode(&[0xff; 64]), None);
}
