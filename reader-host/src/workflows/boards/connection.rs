//! Requests to one board, and its answers.

use std::io::{ErrorKind, Read, Write};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use plils_protocol::Key;
use plils_protocol::link::{
    self, Activity, Deframer, LinkError, Status, ToBoard, ToReader, USB_ID, USB_PRODUCT,
};
use plils_protocol::settings::Settings;
use serialport::{ClearBuffer, SerialPort, SerialPortType};

use crate::ingest::devices::nrf24::request_bytes;

/// A USB board ignores the speed.
const BAUD: u32 = 115_200;
const READ_TIMEOUT: Duration = Duration::from_millis(50);
/// Longer than erasing a sector of flash can take.
const ASK_AGAIN: Duration = Duration::from_millis(500);
/// Time for ten requests.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(5);
const REFLASH: &str = "hold BOOTSEL while plugging it in, and run `plils node flash`";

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

    /// Stores `settings` and a key, or erases the board's, and gives its status after it has started
    /// afresh.
    pub fn store(&mut self, settings: Option<(&Settings, Key)>) -> Result<Status> {
        let configure = |(settings, key): (&Settings, _)| ToBoard::Configure(settings.clone(), key);
        let request = settings.map_or(ToBoard::Forget, configure);
        self.ask(&request, "did not store its settings.", |status| {
            status.settings.as_ref() == settings.map(|it| it.0)
                && status.key_check == settings.map(|it| it.1.check())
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
        while start.elapsed() < ANSWER_TIMEOUT {
            if asked.is_none_or(|asked| asked.elapsed() > ASK_AGAIN) {
                (self.port.write_all(&request_bytes(request)))
                    .with_context(|| format!("lost {}", self.path))?;
                asked = Some(Instant::now());
            }
            for message in self.listen()?.into_iter().rev() {
                match message {
                    ToReader::Status(status) if wanted(&status) => return Ok(status),
                    _ => {}
                }
            }
        }
        // A board ignores a request of another version, and only a receiver speaks unasked.
        bail!(
            "the board on {} {failure} If it has old firmware, {REFLASH}",
            self.path
        )
    }

    /// The messages that come within a moment.
    pub fn listen(&mut self) -> Result<Vec<ToReader>> {
        let (mut buffer, path) = ([0; 1024], &self.path);
        let length = match self.port.read(&mut buffer) {
            Err(error) if error.kind() == ErrorKind::TimedOut => 0,
            outcome => outcome.with_context(|| format!("lost {path}"))?,
        };
        let mut messages = Vec::new();
        for outcome in buffer[..length]
            .iter()
            .filter_map(|&byte| self.deframer.push(byte))
        {
            match outcome {
                Ok(message) => messages.push(message),
                Err(LinkError::Version(..link::VERSION)) => {
                    bail!("the board on {path} has old firmware; {REFLASH}")
                }
                Err(error @ LinkError::Version(_)) => bail!("{path}: {error}"),
                Err(_) => {}
            }
        }
        Ok(messages)
    }
}
