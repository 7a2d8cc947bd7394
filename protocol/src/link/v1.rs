//! The bytes of the working types that messages carry, in version 1 of the link.
//!
//! Serde converts between each type here and the one that it names as `remote`, so a working type
//! that gains a field or a variant stops compiling here. Variants may be added at the end; anything
//! else needs a new version. The flash record has types of its own, as it changes independently.

use serde::{Deserialize, Serialize};

use super::status::{Activity, RadioFault, Status, Suspects};
use crate::roll::Roll;
use crate::schedule::Plan;
use crate::settings::{Identity, Pace, RoleKind, Settings};
use crate::{ReferenceId, TagId};

#[derive(Serialize, Deserialize)]
#[serde(remote = "Status")]
pub(super) struct StatusV1 {
    #[serde(with = "RoleKindV1")]
    role: RoleKind,
    firmware: [u8; 3],
    #[serde(with = "OptionalSettingsV1")]
    settings: Option<Settings>,
    #[serde(with = "ActivityV1")]
    activity: Activity,
    recoveries: u16,
    dropped: u32,
    #[serde(with = "SuspectsV1")]
    suspects: Suspects,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "RoleKind")]
enum RoleKindV1 {
    Reference,
    Target,
    Receiver,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Activity")]
enum ActivityV1 {
    Starting,
    NotSetUp,
    Searching,
    InStep,
    Failed(#[serde(with = "RadioFaultV1")] RadioFault),
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "RadioFault")]
enum RadioFaultV1 {
    Missing,
    Garbled,
    NeverSends,
    Interrupt,
    EndlessData,
    LostSettings,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Suspects")]
struct SuspectsV1 {
    clash: Option<ReferenceId>,
    other_plan: Option<ReferenceId>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Roll")]
pub(super) struct RollV1([[u8; 16]; 8]);

#[derive(Serialize, Deserialize)]
#[serde(remote = "Option<Settings>")]
enum OptionalSettingsV1 {
    None,
    Some(#[serde(with = "SettingsV1")] Settings),
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Settings")]
pub(super) struct SettingsV1 {
    serial: u32,
    #[serde(with = "IdentityV1")]
    identity: Identity,
    #[serde(with = "PlanV1")]
    plan: Plan,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Identity")]
enum IdentityV1 {
    Reference {
        id: ReferenceId,
        slot: u8,
    },
    Target {
        id: TagId,
        uplink_slot: u16,
        #[serde(with = "PaceV1")]
        pace: Pace,
    },
    Receiver {
        id: u16,
    },
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Pace")]
struct PaceV1 {
    sweeps: u8,
    report_every: u8,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Plan")]
struct PlanV1 {
    network: u16,
    slots: u8,
    channels: heapless::Vec<u8, 8>,
    uplink_channels: [u8; 4],
    window_ms: u16,
    frame_parts: u8,
}
