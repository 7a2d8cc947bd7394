//! Requests to one board, and its answers.

use std::io::{ErrorKind, Read, Write};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use plils_protocol::link::{
    Activity, Deframer, LinkError, Message, Status, ToBoard, ToReader, USB_ID, USB_PRODUCT,
};
use plils_protocol::settings::Settings;
use serialport::{ClearBuffer, SerialPort, SerialPortType};

/// A USB board ignores the speed.
const BAUD: u32 = 115_200;
const READ_TIMEOUT: Duration = Duration::from_millis(50);
/// Longer than erasing a sector of flash can take.
const ASK_AGAIN: Duration = Duration::from_millis(500);
/// Time for ten requests.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(5);

/// The serial ports of the Plils boards that are plugged in.
pub fn attached_ports() -> Result<Vec<String>> {
    let is_board = |kind: &SerialPortType| match kind {
        // Windows gives its own driver's name in place of the product's, but keeps the serial number.
        SerialPortType::UsbPort(usb) => {
            let mut names = usb.product.iter().chain(&usb.serial_number);
            (usb.vid, usb.pid) == USB_ID
                && names.any(|name| name.to_lowercase().starts_with(&USB_PRODUCT.to_lowercase()))
        }
        _ => false,
    };
    let ports = serialport::available_ports().context("cannot list the serial ports")?;
    let boards = ports.into_iter().filter(|port| is_board(&port.port_type));
    // macOS lists each port twice, and the `tty.` one waits for a carrier.
    let mut names: Vec<_> = boards
        .map(|port| port.port_name)
        .filter(|name| !name.starts_with("/dev/tty."))
        .collect();
    names.sort();
    Ok(names)
}

/// An open port with a board on it.
pub struct Connection {
    path: String,
    port: Box<dyn SerialPort>,
    deframer: Deframer,
}

impl Connection {
    /// Opens the port at `path`.
    pub fn open(path: &str) -> Result<Self> {
        let port = serialport::new(path, BAUD)
            .timeout(READ_TIMEOUT)
            .dtr_on_open(true)
            .open();
        let port = port.with_context(|| {
            format!("cannot open {path} (is `plils run` or a serial monitor using it?)")
        })?;
        port.clear(ClearBuffer::Input)?;
        Ok(Self {
            path: path.to_owned(),
            port,
            deframer: Deframer::default(),
        })
    }

    /// The board's status, once it has tested its radio.
    pub fn describe(&mut self) -> Result<Status> {
        self.ask(
            &ToBoard::Describe,
            "does not answer; is it a Plils board?",
            |status| status.activity != Activity::Starting,
        )
    }

    /// Makes the board flicker its LED.
    pub fn identify(&mut self) -> Result<Status> {
        self.ask(
            &ToBoard::Identify,
            "does not answer; is it a Plils board?",
            |_| true,
        )
    }

    /// Stores `settings`, or erases the board's, and gives its status after it has started afresh.
    pub fn store(&mut self, settings: Option<&Settings>) -> Result<Status> {
        let request = settings
            .cloned()
            .map_or(ToBoard::Forget, ToBoard::Configure);
        self.ask(&request, "did not store its settings", |status| {
            status.settings.as_ref() == settings
        })?;
        self.describe()
    }

    /// Sends `request` until a status comes that is `wanted`. A receiver also sends them unasked.
    fn ask(
        &mut self,
        request: &ToBoard,
        failure: &str,
        wanted: impl Fn(&Status) -> bool,
    ) -> Result<Status> {
        let (start, mut asked) = (Instant::now(), None::<Instant>);
        let mut buffer = [0; 1024];
        let lost = || format!("lost {}", self.path);
        while start.elapsed() < ANSWER_TIMEOUT {
            if asked.is_none_or(|asked| asked.elapsed() > ASK_AGAIN) {
                // The zero ends whatever another program may have left half written.
                self.port
                    .write_all(&[&[0], &request.encode()[..]].concat())
                    .with_context(lost)?;
                asked = Some(Instant::now());
            }
            let length = match self.port.read(&mut buffer) {
                Err(error) if error.kind() == ErrorKind::TimedOut => 0,
                outcome => outcome.with_context(lost)?,
            };
            let mut answer = None;
            for outcome in buffer[..length]
                .iter()
                .filter_map(|&byte| self.deframer.push(byte))
            {
                match outcome {
                    Ok(ToReader::Status(status)) if wanted(&status) => answer = Some(status),
                    Err(error @ LinkError::Version(_)) => bail!("{}: {error}", self.path),
                    _ => {}
                }
            }
            if let Some(status) = answer {
                return Ok(status);
            }
        }
        bail!("the board on {} {failure}", self.path)
    }
}
