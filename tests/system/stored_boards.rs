//! Flash records and serial messages as firmware of each format version wrote them.
//!
//! Between them the files use every variant of every enum. Never regenerate them.

use std::fmt::Debug;
use std::fs;
use std::path::Path;

use plils_protocol::link::{
    Activity, Deframer, Message, RadioFault, Status, Suspects, ToBoard, ToReader,
};
use plils_protocol::roll::Roll;
use plils_protocol::schedule::Plan;
use plils_protocol::settings::{Identity, Pace, Record, Settings};
use plils_protocol::{ReferenceId, TagId};

fn stored(name: &str) -> Vec<u8> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored/1/boards");
    fs::read(folder.join(name)).unwrap()
}

fn id(number: u16) -> ReferenceId {
    ReferenceId::new(number).unwrap()
}

/// One board of each role. No two fields are equal, so that a swap cannot pass.
fn boards() -> [Settings; 3] {
    let reference = Identity::Reference {
        id: id(1023),
        slot: 11,
    };
    let target = Identity::Target {
        id: TagId(40_000),
        uplink_slot: 130,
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
    })
}

fn records() -> Vec<Record> {
    let settings = boards().map(Some).into_iter().chain([None]);
    let record = |(settings, generation)| Record {
        generation,
        settings,
    };
    settings.zip(126..).map(record).collect()
}

fn requests() -> Vec<ToBoard> {
    let plain = [ToBoard::Describe, ToBoard::Identify, ToBoard::Forget];
    [plain, boards().map(ToBoard::Configure)].concat()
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
    ];
    let status = |(activity, settings): (Activity, Settings)| {
        ToReader::Status(Status {
            role: settings.identity.role(),
            firmware: [1, 2, 3],
            settings: (activity != Activity::NotSetUp).then_some(settings),
            activity,
            recoveries: 700,
            dropped: 70_000,
            suspects: Suspects {
                clash: Some(id(9)),
                other_plan: Some(id(200)),
            },
        })
    };
    let part = ToReader::Part {
        network: 513,
        packet: std::array::from_fn(|index| index as u8),
    };
    let mut present = Roll::default();
    for number in [1, 128, 1023] {
        present.insert(id(number));
    }
    let roll = ToReader::Roll {
        network: 513,
        receiver: 300,
        present,
    };
    let statuses = activities.into_iter().zip(boards().into_iter().cycle());
    statuses.map(status).chain([part, roll]).collect()
}

fn assert_stream_is<M: Message + Debug + PartialEq>(name: &str, messages: &[M]) {
    let (bytes, mut deframer) = (stored(name), Deframer::default());
    let read = bytes.iter().filter_map(|&byte| deframer.push(byte));
    assert_eq!(read.collect::<Result<Vec<M>, _>>().unwrap(), messages);
    let written: Vec<u8> = messages.iter().flat_map(Message::encode).collect();
    assert_eq!(written, bytes);
}

#[test]
fn flash_records_are_read_and_written_as_they_were() {
    let bytes = stored("records.bin");
    let read: Option<Vec<_>> = bytes.as_chunks().0.iter().map(Record::decode).collect();
    assert_eq!(read, Some(records()));
    let written: Vec<_> = records().iter().map(|it| it.encode().unwrap()).collect();
    assert_eq!(written.concat(), bytes);
}

#[test]
fn serial_messages_are_read_and_written_as_they_were() {
    assert_stream_is("to-board.bin", &requests());
    assert_stream_is("to-reader.bin", &reports());
}
