//! A receiver on a pseudo-terminal, whose tags report ten times a second to keep tests short.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicU16;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;
use plils_protocol::counts::Entry;
use plils_protocol::frame::{Frame, FrameId, Head};
use plils_protocol::hop::Throttle;
use plils_protocol::link::{Activity, Framed, ReceiverStatus, Status, Suspects, ToReader};
use plils_protocol::schedule::{Epoch, Stamp, Tick};
use plils_protocol::settings::{Identity, Pace, RoleKind, Settings};
use plils_protocol::{Key, ReferenceId, TagId};
use plils_sim::{Conditions, Point, Window};
use rustix::pty::{self, OpenptFlags};
use rustix::termios;

use super::ROOM;

/// A pseudo-terminal behind a link. Dropping it is pulling the plug.
pub struct Pty {
    pub device: File,
    link: PathBuf,
}

impl Pty {
    pub fn plug_in(link: &Path) -> Self {
        let device =
            pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
        pty::grantpt(&device).unwrap();
        pty::unlockpt(&device).unwrap();
        let mut settings = termios::tcgetattr(&device).unwrap();
        settings.make_raw();
        termios::tcsetattr(&device, termios::OptionalActions::Now, &settings).unwrap();
        let port = pty::ptsname(&device, Vec::new()).unwrap();
        symlink(std::ffi::OsStr::from_bytes(port.as_bytes()), link).unwrap();
        Self {
            device: device.into(),
            link: link.to_owned(),
        }
    }
}

impl Drop for Pty {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.link);
    }
}

pub fn status_bytes(activity: Activity) -> Vec<u8> {
    let settings = Settings {
        serial: 1,
        identity: Identity::Receiver { id: 1 },
        plan: ROOM.schedule().plan().clone(),
        revision: 0,
    };
    let status = Status {
        role: RoleKind::Receiver,
        firmware: [0, 2, 0],
        settings: Some(settings),
        key_check: Some(Key::SIMULATED.check()),
        receiver: (activity == Activity::InStep).then_some(ReceiverStatus {
            now: Stamp {
                epoch: Epoch(1),
                tick: Tick(0),
            },
            worst_offset_us: 0,
            throttle: Throttle(0),
        }),
        activity,
        recoveries: 0,
        dropped: 0,
        suspects: Suspects::default(),
    };
    ToReader::Status(status).encode().to_vec()
}

pub fn frame_bytes(tag: u16, sequence: u16, window: &Window) -> Vec<u8> {
    let entry = |reading: &plils_sim::Reading| Entry {
        reference: ReferenceId::new(ROOM.anchors()[reading.anchor].node_id).unwrap(),
        heard: reading.heard,
    };
    let head = Head {
        id: FrameId {
            tag: TagId(tag),
            sequence,
            board_mark: 1,
        },
        tick: Tick(1000 * u32::from(sequence)),
        battery_mv: 2950,
        sent: window.sent,
        cut: window.cut,
        clash: None,
        pace: Pace::FULL,
        retries: 0,
        recoveries: 0,
    };
    let frame = Frame {
        head,
        entries: window.readings.iter().map(entry).collect(),
    };
    plils::ingest::devices::nrf24::serial_bytes(&frame)
}

/// What the receiver does.
pub struct Script {
    /// Each gets the same bytes.
    pub ports: Vec<Pty>,
    pub tags: BTreeMap<u16, Point>,
    /// `None` for a board that has hung, and sends nothing at all.
    pub activity: Option<Activity>,
    /// Sent again and again.
    pub chatter: Vec<u8>,
}

pub struct Receiver(Arc<Mutex<Script>>);

impl Receiver {
    pub fn plug_in(link: &Path, tags: &[(u16, Point)]) -> Self {
        /// Shared, so that a tag's sequence goes on from one receiver to the next.
        static SEQUENCE: AtomicU16 = AtomicU16::new(0);
        let script = Arc::new(Mutex::new(Script {
            ports: vec![Pty::plug_in(link)],
            tags: tags.iter().copied().collect(),
            activity: Some(Activity::InStep),
            chatter: Vec::new(),
        }));
        let while_plugged_in = Arc::downgrade(&script);
        thread::spawn(move || {
            let mut rng = ROOM.rng(0);
            while let Some(script) = while_plugged_in.upgrade() {
                script.lock().send(SEQUENCE.fetch_add(1, Relaxed), &mut rng);
                drop(script);
                thread::sleep(Duration::from_millis(100));
            }
        });
        Self(script)
    }

    pub fn change(&self, change: impl FnOnce(&mut Script)) {
        change(&mut self.0.lock());
    }

    pub fn move_tag(&self, tag: u16, to: Point) {
        self.0.lock().tags.insert(tag, to);
    }
}

impl Drop for Receiver {
    fn drop(&mut self) {
        self.0.lock().ports.clear();
    }
}

impl Script {
    fn send(&mut self, sequence: u16, rng: &mut plils_sim::SimRng) {
        let mut bytes = self.chatter.clone();
        if let Some(activity) = self.activity {
            bytes.extend(status_bytes(activity));
            for (&tag, &at) in &self.tags {
                bytes.extend(frame_bytes(
                    tag,
                    sequence,
                    &ROOM.spot(at, &Conditions::default()).window(rng),
                ));
            }
        }
        for port in &mut self.ports {
            // Like a real board, it drops what nobody reads.
            rustix::io::ioctl_fionbio(&port.device, true).unwrap();
            _ = port.device.write_all(&bytes);
        }
    }
}
