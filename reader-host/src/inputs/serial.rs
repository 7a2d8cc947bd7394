//! A serial port that is opened again whenever it fails.

use std::io::{self, ErrorKind, Read, Write};
use std::thread;
use std::time::{Duration, Instant};

use super::{Fault, InputState, Line, Signal};

/// What all the supported kits use. A Plils receiver is a USB device, and ignores the speed.
const USUAL_BAUD: u32 = 115_200;
/// The longest that a reply, or the order to stop, waits.
const READ_TIMEOUT: Duration = Duration::from_millis(50);
const RETRY: Duration = Duration::from_millis(250);
/// A hung USB adapter, or a link that now leads to another device, gives silence and no error.
const REOPEN_WHEN_SILENT: Duration = Duration::from_secs(20);

/// A port of this machine.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SerialPort {
    /// As in `/dev/ttyACM0` or `COM3`.
    pub path: String,
    baud: u32,
}

impl SerialPort {
    /// The port at `path`, by default at 115,200 baud.
    pub fn new(path: &str, baud: Option<u32>) -> Self {
        Self {
            path: path.to_owned(),
            baud: baud.unwrap_or(USUAL_BAUD),
        }
    }

    /// Moves bytes both ways for as long as `line` is wanted.
    pub(super) fn serve(&self, mut line: Line) {
        while line.is_wanted() {
            let opened = serialport::new(&self.path, self.baud)
                .timeout(READ_TIMEOUT)
                .dtr_on_open(true)
                .open();
            let outcome = opened
                .map_err(|error| self.explain(&error))
                .and_then(|port| {
                    line.report(Signal::Opened);
                    relay(port, &mut line).map_err(|error| {
                        let advice =
                            format!("it has vanished ({error}); check its cable and power");
                        Fault::new(InputState::Absent, advice)
                    })
                });
            if let Err(fault) = outcome {
                line.report(Signal::Failed(fault));
                thread::sleep(RETRY);
            }
        }
    }

    fn explain(&self, error: &serialport::Error) -> Fault {
        use serialport::ErrorKind::{Io, NoDevice};
        let (state, advice) = match error.kind() {
            Io(ErrorKind::NotFound) => (
                InputState::Absent,
                "there is no such port; plug the device in, or check the name",
            ),
            Io(ErrorKind::PermissionDenied) => (
                InputState::NoPermission,
                "permission denied; add this user to the port's group (`sudo usermod -aG dialout \
                 $USER`, or `uucp` on Arch) and log in again",
            ),
            // Windows reports a missing port and a busy one alike.
            NoDevice if cfg!(windows) => (
                InputState::Absent,
                "it is missing, or another program has it open",
            ),
            NoDevice | Io(ErrorKind::WouldBlock) => (
                InputState::Busy,
                "another program has it open; close that serial monitor or other `plils`, or stop \
                 ModemManager",
            ),
            _ => {
                let baud = self.baud;
                let advice = format!("it does not open as a serial port at {baud} baud: {error}");
                return Fault::new(InputState::Failed, advice);
            }
        };
        Fault::new(state, advice)
    }
}

/// Returns when the port has long been silent, or is no longer wanted.
fn relay(mut port: impl Read + Write, line: &mut Line) -> io::Result<()> {
    let passing =
        |error: &io::Error| matches!(error.kind(), ErrorKind::TimedOut | ErrorKind::Interrupted);
    let mut buffer = [0; 4096];
    let mut last_bytes = Instant::now();
    while line.is_wanted() && last_bytes.elapsed() < REOPEN_WHEN_SILENT {
        if let Ok(reply) = line.replies.try_recv()
            && let Err(error) = port.write_all(&reply)
            && !passing(&error)
        {
            return Err(error);
        }
        match port.read(&mut buffer) {
            Ok(0) => return Err(ErrorKind::UnexpectedEof.into()),
            Ok(length) => {
                line.report(Signal::Bytes(buffer[..length].to_vec()));
                last_bytes = Instant::now();
            }
            Err(error) if passing(&error) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The other faults are provoked on real pseudo-terminals. This one cannot be, by root.
    #[test]
    fn no_permission_gets_its_own_advice() {
        let denied = io::Error::from(ErrorKind::PermissionDenied).into();
        let fault = SerialPort::new("port", None).explain(&denied);
        assert_eq!(fault.state, InputState::NoPermission);
        assert!(fault.advice.contains("dialout"));
    }
}
