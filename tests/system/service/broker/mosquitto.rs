//! A Mosquitto of a test's own, and its clients.

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::service::rig::{Process, eventually};
use crate::support::succeeds;

pub const PASSWORD: &str = "31415926";

/// A broker that asks for a login, with a plain port and a TLS one, and that stores nothing.
pub struct Mosquitto {
    pub folder: TempDir,
    pub port: u16,
    pub tls_port: u16,
    pub process: Process,
}

impl Mosquitto {
    pub fn start() -> Self {
        Self::start_with("", "")
    }

    /// Runs the shell commands `preparation` among its files, and adds `settings` to its own.
    pub fn start_with(preparation: &str, settings: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let listeners = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let [port, tls_port] = listeners.map(|listener| listener.local_addr().unwrap().port());
        let key = "-x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
        let script = format!(
            "set -e
             openssl req {key} -subj /CN=test-ca -keyout ca.key -out ca.pem
             openssl req {key} -subj /CN=localhost -keyout server.key -out server.pem -CA ca.pem \
                 -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE
             mosquitto_passwd -b -c passwords plils {PASSWORD}
             {preparation}
             chmod a+r *"
        );
        let made = Command::new("sh")
            .args(["-c", &script])
            .current_dir(&folder)
            .output()
            .unwrap();
        assert!(made.status.success(), "{made:?}");
        // Started by root, it reads its files as another user.
        fs::set_permissions(&folder, fs::Permissions::from_mode(0o755)).unwrap();
        let config = format!(
            "{settings}\npassword_file passwords\nlistener {port} 127.0.0.1\n\
             listener {tls_port} 127.0.0.1\ncertfile server.pem\nkeyfile server.key\n"
        );
        fs::write(folder.path().join("broker.conf"), config).unwrap();
        let process = Self::launch(&folder, port);
        Self {
            folder,
            port,
            tls_port,
            process,
        }
    }

    fn launch(folder: &TempDir, port: u16) -> Process {
        let process = Process::start(
            Command::new("mosquitto")
                .args(["-c", "broker.conf"])
                .current_dir(folder),
        );
        eventually(|| TcpStream::connect(("127.0.0.1", port)).map_err(|_| process.log()));
        process
    }

    pub fn start_again(&mut self) {
        self.process = Self::launch(&self.folder, self.port);
    }

    pub fn settings(&self) -> String {
        format!(
            "[mqtt]\nurl = 'mqtt://127.0.0.1:{}'\nusername = 'plils'\npassword = '{PASSWORD}'\n",
            self.port
        )
    }

    /// Its URL, with the login.
    pub fn url(&self) -> String {
        format!("mqtt://plils:{PASSWORD}@127.0.0.1:{}", self.port)
    }

    /// Makes `folder` the site of the scenario `house`, whose scanners publish here. `more` follows
    /// the broker's settings.
    pub fn simulated_house(&self, folder: &Path, device: &str, more: &str) {
        succeeds(folder, &format!("sim house --device {device} --out ."));
        let path = folder.join("site.toml");
        let config = fs::read_to_string(&path).unwrap();
        fs::write(path, format!("{config}\n{}{more}", self.settings())).unwrap();
    }

    pub fn client(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.args([
            "-h",
            "127.0.0.1",
            "-p",
            &self.port.to_string(),
            "-u",
            "plils",
            "-P",
            PASSWORD,
        ]);
        command
    }

    pub fn publish(&self, arguments: &str) {
        assert!(
            self.client("mosquitto_pub")
                .args(arguments.split(' '))
                .status()
                .unwrap()
                .success()
        );
    }

    /// The topics that it retains, but for the tests' own.
    pub fn retained(&self) -> Vec<String> {
        // What is retained for a filter comes before anything for the next.
        self.publish("-r -q 1 -t ready -m yes");
        let filters = "-F %t --retained-only -t +/+/# -t ready".split(' ');
        let listener = Process::start(self.client("mosquitto_sub").args(filters));
        let output = eventually(|| {
            let output = listener.output();
            output
                .ends_with("ready\n")
                .then_some(output)
                .ok_or(listener.log())
        });
        let topics = output.lines().filter(|&topic| topic != "ready");
        let mut topics = Vec::from_iter(topics.map(str::to_owned));
        topics.sort();
        topics
    }

    #[track_caller]
    pub fn comes_to_retain(&self, expected: &[&str]) {
        eventually(|| match self.retained() {
            topics if topics == expected => Ok(()),
            topics => Err(format!("{topics:?}")),
        });
    }

    /// Subscribed to everything by the time it returns.
    pub fn subscriber(&self) -> Subscriber {
        self.publish("-r -q 1 -t ready -m yes");
        let subscriber = Subscriber(Process::start(
            self.client("mosquitto_sub").args(["-v", "-t", "#"]),
        ));
        subscriber.message("ready", 0);
        subscriber
    }
}

pub struct Subscriber(pub Process);

impl Subscriber {
    pub fn messages(&self, topic: &str) -> Vec<Value> {
        let output = self.0.output();
        let payloads = output
            .lines()
            .filter_map(|line| line.strip_prefix(topic)?.strip_prefix(' '));
        payloads
            .map(|text| serde_json::from_str(text).unwrap_or_else(|_| text.into()))
            .collect()
    }

    /// Waits for the topic's message with this number, from 0.
    #[track_caller]
    pub fn message(&self, topic: &str, number: usize) -> Value {
        eventually(|| {
            self.messages(topic)
                .get(number)
                .cloned()
                .ok_or(format!("message {number} of {topic}"))
        })
    }
}
