//! A serial port that is opened again whenever it fails.

use std::io::{self, ErrorKind, Read, Write};
use std::time::{Duration, Instant};
use std::{fs, thread};

use super::{Fault, InputState, Line, Signal};
use crate::ingest::devices::Delay;

/// What all the supported kits use. A Plils receiver is a USB device, and ignores the speed.
const USUAL_BAUD: u32 = 115_200;
/// The longest that a reply, or the order to stop, waits.
const READ_TIMEOUT: Duration = Duration::from_millis(50);
/// A board that is plugged back in is then read before its next window ends.
const RETRY: Duration = Duration::from_millis(250);
/// A hung USB adapter, or a link that now leads to another device, gives silence and no error.
const REOPEN_WHEN_SILENT: Duration = Duration::from_secs(20);
/// A read that ends this long after the one before was not waiting all the time: the program was
/// stopped, or had no room for more.
const STALL: Duration = Duration::from_millis(300);
/// What waited during a stall takes several reads, and is passed on as one piece, so that it can
/// be dated as a whole. The system hands it over within this time,
const GATHERING: Duration = Duration::from_millis(50);
/// and holds less than this.
const MOST_GATHERED_BYTES: usize = 128 * 1024;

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

/// Whether both paths lead to one port, which has many names, such as its links in /dev/serial.
pub fn is_same_port(a: &str, b: &str) -> bool {
    let real = |path| fs::canonicalize(path).ok();
    a == b || real(a).is_some_and(|a| Some(a) == real(b))
}

fn is_passing(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::TimedOut | ErrorKind::Interrupted)
}

/// Returns when the port has long been silent, or is no longer wanted.
fn relay(mut port: impl Read + Write, line: &mut Line) -> io::Result<()> {
    let (mut last_read, mut silence) = (Instant::now(), Duration::ZERO);
    while line.is_wanted() && silence < REOPEN_WHEN_SILENT {
        if let Ok(reply) = line.replies.try_recv()
            && let Err(error) = port.write_all(&reply)
            && !is_passing(&error)
        {
            return Err(error);
        }
        let (mut bytes, mut delay) = (Vec::new(), Delay::default());
        let mut outcome = read(&mut port, &mut bytes);
        if last_read.elapsed() < STALL {
            silence += last_read.elapsed();
        } else {
            let woke = Instant::now();
            while outcome.is_ok() && woke.elapsed() < GATHERING && bytes.len() < MOST_GATHERED_BYTES
            {
                outcome = read(&mut port, &mut bytes);
            }
            delay.most_s = last_read.elapsed().as_secs_f64();
        }
        last_read = Instant::now();
        if !bytes.is_empty() {
            silence = Duration::ZERO;
            line.report(Signal::Bytes(bytes, delay));
        }
        outcome?;
    }
    Ok(())
}

/// Adds to `bytes` what comes within the port's timeout, if anything does.
fn read(port: &mut impl Read, bytes: &mut Vec<u8>) -> io::Result<()> {
    let mut buffer = [0; 4096];
    match port.read(&mut buffer) {
        Ok(0) => return Err(ErrorKind::UnexpectedEof.into()),
        Ok(length) => bytes.extend_from_slice(&buffer[..length]),
        Err(error) if is_passing(&error) => {}
        Err(error) => return Err(error),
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
