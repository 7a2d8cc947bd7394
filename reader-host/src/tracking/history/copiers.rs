//! Notices other programs that have the file open, as one does that copies it.
//!
//! A large file takes several commits' time to copy, and a copy that is part old and part new is
//! damaged. Only Linux tells of other programs' openings.

use std::path::Path;
use std::time::Duration;

/// The speed of a slow SD card or network. A program that keeps the file open for longer than
/// that would take is not copying it.
const SLOWEST_BYTES_PER_S: f64 = 5e6;

#[derive(Debug)]
pub(super) struct Copiers {
    watch: Option<Watch>,
    /// Openings less closings.
    count: u32,
    /// The uptime of the latest opening.
    opened: Duration,
}

impl Copiers {
    pub fn of(path: &Path) -> Self {
        Self {
            watch: Watch::start(path),
            count: 0,
            opened: Duration::ZERO,
        }
    }

    /// Whether the file, which has `bytes`, may be in the middle of being copied.
    pub fn are_busy(&mut self, bytes: u64, uptime: Duration) -> bool {
        for is_opening in self.watch.iter().flat_map(Watch::openings_and_closings) {
            if is_opening {
                (self.count, self.opened) = (self.count + 1, uptime);
            } else {
                self.count = self.count.saturating_sub(1);
            }
        }
        if uptime > self.opened + Duration::from_secs_f64(bytes as f64 / SLOWEST_BYTES_PER_S) {
            self.count = 0;
        }
        self.count > 0
    }
}

#[cfg(target_os = "linux")]
use self::linux::Watch;

#[cfg(target_os = "linux")]
mod linux {
    use std::os::fd::AsRawFd;

    use nix::sys::inotify::{AddWatchFlags as Flags, InitFlags, Inotify};

    #[derive(Debug)]
    pub struct Watch(Inotify);

    impl Watch {
        pub fn start(path: &std::path::Path) -> Option<Self> {
            let watch = Self(Inotify::init(InitFlags::IN_NONBLOCK | InitFlags::IN_CLOEXEC).ok()?);
            (watch.0.add_watch(path, Flags::IN_OPEN | Flags::IN_CLOSE)).ok()?;
            Some(watch)
        }

        /// Those since the last call: true for an opening.
        pub fn openings_and_closings(&self) -> impl Iterator<Item = bool> {
            let events = std::iter::from_fn(|| self.0.read_events().ok()).flatten();
            events.map(|event| event.mask.contains(Flags::IN_OPEN))
        }
    }

    impl Drop for Watch {
        fn drop(&mut self) {
            _ = nix::unistd::close(self.0.as_raw_fd());
        }
    }
}

#[cfg(not(target_os = "linux"))]
#[derive(Debug)]
enum Watch {}

#[cfg(not(target_os = "linux"))]
impl Watch {
    fn start(_path: &Path) -> Option<Self> {
        None
    }

    fn openings_and_closings(&self) -> std::iter::Empty<bool> {
        match *self {}
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn a_copy_is_waited_for_until_it_ends_or_has_taken_too_long() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut copiers = Copiers::of(file.path());
        let mut are_busy = |uptime_s| copiers.are_busy(50_000_000, Duration::from_secs(uptime_s));
        assert!(!are_busy(0));
        let copy = file.reopen().unwrap();
        assert!(are_busy(1));
        drop(copy);
        assert!(!are_busy(2));
        let _kept_open = file.reopen().unwrap();
        assert_eq!([3, 12, 14].map(are_busy), [true, true, false]);
    }
}
