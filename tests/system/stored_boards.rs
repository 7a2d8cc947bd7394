//! Flash records and serial messages as firmware of each format version wrote them.
//!
//! Between them the files use every variant of every enum. Never regenerate them.

use std::fmt::Debug;
use std::fs;
use std::path::{Path, PathBuf};

use plils_protocol::hop::Throttle;
use plils_protocol::link::{
    Activity, Deframer, Delivery, Framed, LinkError, RadioFault, ReceiverStatus, Status, Suspects,
    ToBoard, ToReader,
};
use plils_protocol::message::Message;
use plils_protocol::schedule::{Epoch, Plan, Stamp, Tick};
use plils_protocol::settings::{Identity, KeylessRecord, Pace, Record, RoleKind, Settings};
use plils_protocol::{Key, ReferenceId, TagId};
use plils_site::boards::Register;
use plils_site::{Site, key};

const KEY: Key = Key(*b"0123456789abcdef");

fn folder(version: u8) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/stored/{version}/boards"))
}

fn stored(version: u8, name: &str) -> Vec<u8> {
    fs::read(folder(version).join(name)).unwrap()
}

fn id(number: u16) -> ReferenceId {
    ReferenceId::new(number).unwrap()
}

/// One board of each role. No two fields are equal, so that a swap cannot pass.
fn boards(revision: u32) -> [Settings; 3] {
    let reference = Identity::Reference {
        id: id(1023),
        slot: 11,
    };
    let target = Identity::Target {
        id: TagId(40_000),
        pace: Pace {
            sweeps: 6,
            report_every: 15,
        },
    };
    [reference, target, Identity::Receiver { id: 300 }].map(|identity| Settings {
        serial: 0xdead_beef,
        identity,
        plan: Plan {
            network: 513,
            slots: 12,
            channels: [80, 2, 47].into(),
            uplink_channels: [8, 30, 52, 74],
            window_ms: 4000,
            frame_parts: 5,
        },
        revision,
    })
}

fn records() -> Vec<Record> {
    let settings = boards(77)
        .map(|it| Some((it, KEY)))
        .into_iter()
        .chain([None]);
    let record = |(settings, generation)| Record {
        generation,
        settings,
    };
    settings.zip(126..).map(record).collect()
}

fn requests() -> Vec<ToBoard> {
    let message = Message::from_bytes(&[1, 2, 3]).unwrap();
    let plain = [ToBoard::Describe, ToBoard::Identify, ToBoard::Forget];
    let for_receivers = [ToBoard::Command(message), ToBoard::Prove(*b"01234567")];
    [
        &plain[..],
        &boards(77).map(|it| ToBoard::Configure(it, KEY)),
        &for_receivers,
    ]
    .concat()
}

fn reports() -> Vec<ToReader> {
    let activities = [
        Activity::NotSetUp,
        Activity::Starting,
        Activity::Searching,
        Activity::InStep,
        Activity::Failed(RadioFault::Missing),
        Activity::Failed(RadioFault::Garbled),
        Activity::Failed(RadioFault::NeverSends),
        Activity::Failed(RadioFault::Interrupt),
        Activity::Failed(RadioFault::EndlessData),
        Activity::Failed(RadioFault::LostSettings),
        Activity::Failed(RadioFault::Beken),
    ];
    let status = |(activity, settings): (Activity, Settings)| {
        ToReader::Status(Status {
            role: settings.identity.role(),
            firmware: [1, 2, 3],
            settings: (activity != Activity::NotSetUp).then_some(settings),
            key_check: (activity != Activity::NotSetUp).then_some(KEY.check()),
            activity,
            recoveries: 700,
            dropped: 70_000,
            suspects: Suspects {
                clash: Some(id(9)),
                other_plan: Some(id(200)),
                other_key: Some(id(31)),
            },
            receiver: (activity == Activity::InStep).then_some(ReceiverStatus {
                now: Stamp {
                    epoch: Epoch(5000),
                    tick: Tick(6000),
                },
                worst_offset_us: 150,
                throttle: Throttle(12),
            }),
        })
    };
    let delivery = ToReader::Delivery(Delivery {
        epoch: Epoch(5000),
        age_ms: 300,
        hops: 4,
        message: Message::from_bytes(&[1, 2, 3]).unwrap(),
    });
    let statuses = activities.into_iter().zip(boards(77).into_iter().cycle());
    statuses.map(status).chain([delivery]).collect()
}

fn deframe<M: Framed>(bytes: &[u8]) -> Vec<Result<M, LinkError>> {
    let mut deframer = Deframer::default();
    bytes
        .iter()
        .filter_map(|&byte| deframer.push(byte))
        .collect()
}

fn assert_stream_is<M: Framed + Debug + PartialEq>(name: &str, messages: &[M]) {
    let written: Vec<u8> = messages.iter().flat_map(Framed::encode).collect();
    let read: Result<Vec<M>, _> = deframe(&stored(2, name)).into_iter().collect();
    assert_eq!(read.unwrap(), messages);
    assert_eq!(written, stored(2, name));
}

#[test]
fn flash_records_are_read_and_written_as_they_were() {
    let written: Vec<_> = records().iter().map(Record::encode).collect();
    let bytes = stored(2, "records.bin");
    let read: Option<Vec<_>> = bytes.as_chunks().0.iter().map(Record::decode).collect();
    assert_eq!(read, Some(records()));
    assert_eq!(written.concat(), bytes);
}

#[test]
fn flash_records_from_before_keys_keep_their_settings() {
    let bytes = stored(1, "records.bin");
    let read: Option<Vec<_>> = bytes
        .as_chunks()
        .0
        .iter()
        .map(KeylessRecord::decode)
        .collect();
    let record = |(settings, generation)| KeylessRecord {
        generation,
        settings,
    };
    let expected = boards(0).map(Some).into_iter().chain([None]).zip(126..);
    assert_eq!(read, Some(expected.map(record).collect()));
}

#[test]
fn serial_messages_are_read_and_written_as_they_were() {
    assert_stream_is("to-board.bin", &requests());
    assert_stream_is("to-reader.bin", &reports());
}

#[test]
fn serial_messages_of_old_firmware_are_known_for_that() {
    assert_eq!(
        deframe::<ToBoard>(&stored(1, "to-board.bin")),
        vec![Err(LinkError::Version(1)); 6]
    );
    assert_eq!(
        deframe::<ToReader>(&stored(1, "to-reader.bin")),
        vec![Err(LinkError::Version(1)); 12]
    );
}

#[test]
fn the_register_and_the_key_are_read() {
    let site = Site::unread(&folder(2));
    let register = Register::read(&site).unwrap();
    assert_eq!(register.plan(), Some((77, boards(77)[0].plan.clone())));
    assert_eq!(
        (
            register.slots[&1023],
            register.pace(40_000).unwrap().report_every
        ),
        (11, 15)
    );
    assert_eq!(register.holder(RoleKind::Target, 40_000), Some(2));
    let old: Vec<_> = register
        .boards()
        .iter()
        .map(|it| it.has_old_firmware)
        .collect();
    assert_eq!(old, [false, false, true]);
    assert_eq!(key::read(&site).unwrap(), Some(KEY));
}
