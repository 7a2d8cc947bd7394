//! The bytes of the working types that messages carry, in version 2 of the link.
//!
//! Serde converts between each type here and the one that it names as `remote`, so a working type
//! that gains a field or a variant stops compiling here. Variants may be added at the end; anything
//! else needs a new version. The flash record has types of its own, as it changes independently.

use serde::{Deserialize, Serialize};

use super::status::{Activity, RadioFault, ReceiverStatus, Status, Suspects};
use crate::hop::Throttle;
use crate::schedule::{Plan, Stamp};
use crate::settings::{Identity, Pace, RoleKind, Settings};
use crate::{ReferenceId, TagId};

#[derive(Serialize, Deserialize)]
#[serde(remote = "Status")]
pub(super) struct StatusV2 {
    #[serde(with = "RoleKindV2")]
    role: RoleKind,
    firmware: [u8; 3],
    #[serde(with = "OptionalSettingsV2")]
    settings: Option<Settings>,
    key_check: Option<u32>,
    #[serde(with = "ActivityV2")]
    activity: Activity,
    recoveries: u16,
    dropped: u32,
    #[serde(with = "SuspectsV2")]
    suspects: Suspects,
    #[serde(with = "OptionalReceiverStatusV2")]
    receiver: Option<ReceiverStatus>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "RoleKind")]
enum RoleKindV2 {
    Reference,
    Target,
    Receiver,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Activity")]
enum ActivityV2 {
    Starting,
    NotSetUp,
    Searching,
    InStep,
    Failed(#[serde(with = "RadioFaultV2")] RadioFault),
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "RadioFault")]
enum RadioFaultV2 {
    Missing,
    Garbled,
    NeverSends,
    Interrupt,
    EndlessData,
    LostSettings,
    Beken,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Suspects")]
struct SuspectsV2 {
    clash: Option<ReferenceId>,
    other_plan: Option<ReferenceId>,
    other_key: Option<ReferenceId>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Option<ReceiverStatus>")]
enum OptionalReceiverStatusV2 {
    None,
    Some(#[serde(with = "ReceiverStatusV2")] ReceiverStatus),
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "ReceiverStatus")]
struct ReceiverStatusV2 {
    now: Stamp,
    worst_offset_us: u16,
    #[serde(with = "ThrottleV2")]
    throttle: Throttle,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Throttle")]
struct ThrottleV2(u8);

#[derive(Serialize, Deserialize)]
#[serde(remote = "Option<Settings>")]
enum OptionalSettingsV2 {
    None,
    Some(#[serde(with = "SettingsV2")] Settings),
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Settings")]
pub(super) struct SettingsV2 {
    serial: u32,
    #[serde(with = "IdentityV2")]
    identity: Identity,
    #[serde(with = "PlanV2")]
    plan: Plan,
    revision: u32,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Identity")]
enum IdentityV2 {
    Reference {
        id: ReferenceId,
        slot: u8,
    },
    Target {
        id: TagId,
        #[serde(with = "PaceV2")]
        pace: Pace,
    },
    Receiver {
        id: u16,
    },
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Pace")]
struct PaceV2 {
    sweeps: u8,
    report_every: u8,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Plan")]
struct PlanV2 {
    network: u16,
    slots: u8,
    channels: heapless::Vec<u8, 8>,
    uplink_channels: [u8; 4],
    window_ms: u16,
    frame_parts: u8,
}
