//! MQTT and `plils forward`, against Mosquitto and its own clients. `.ci/broker` runs these.

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use plils::time::Utc;
use rustix::process::Signal;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::rig::{self, EAST, IMPATIENT, Process, Pty, Reader, Receiver, WEST, eventually};
use crate::support::{fails, plils, succeeds};

const PASSWORD: &str = "31415926";

/// A broker that asks for a login, with a plain port and a TLS one, and that stores nothing.
struct Mosquitto {
    folder: TempDir,
    port: u16,
    tls_port: u16,
    process: Process,
}

impl Mosquitto {
    fn start() -> Self {
        Self::start_with("", "")
    }

    /// Runs the shell commands `preparation` among its files, and adds `settings` to its own.
    fn start_with(preparation: &str, settings: &str) -> Self {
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

    fn start_again(&mut self) {
        self.process = Self::launch(&self.folder, self.port);
    }

    fn settings(&self) -> String {
        format!(
            "[mqtt]\nurl = 'mqtt://127.0.0.1:{}'\nusername = 'plils'\npassword = '{PASSWORD}'\n",
            self.port
        )
    }

    fn client(&self, program: &str) -> Command {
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

    fn publish(&self, arguments: &str) {
        assert!(
            self.client("mosquitto_pub")
                .args(arguments.split(' '))
                .status()
                .unwrap()
                .success()
        );
    }

    /// The topics that it retains, but for the tests' own.
    fn retained(&self) -> Vec<String> {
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
    fn comes_to_retain(&self, expected: &[&str]) {
        eventually(|| match self.retained() {
            topics if topics == expected => Ok(()),
            topics => Err(format!("{topics:?}")),
        });
    }

    /// Subscribed to everything by the time it returns.
    fn subscriber(&self) -> Subscriber {
        self.publish("-r -q 1 -t ready -m yes");
        let subscriber = Subscriber(Process::start(
            self.client("mosquitto_sub").args(["-v", "-t", "#"]),
        ));
        subscriber.message("ready", 0);
        subscriber
    }
}

struct Subscriber(Process);

impl Subscriber {
    fn messages(&self, topic: &str) -> Vec<Value> {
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
    fn message(&self, topic: &str, number: usize) -> Value {
        eventually(|| {
            self.messages(topic)
                .get(number)
                .cloned()
                .ok_or(format!("message {number} of {topic}"))
        })
    }
}

const CONFIG: &str = "homeassistant/device/plils__7/config";
const STATE: &str = "plils/tags/7/state";
const STATUS: &str = "plils/status";

#[test]
#[ignore = "needs Mosquitto"]
fn home_assistant_gets_a_quiet_zone_sensor_and_everything_again_after_a_birth() {
    let broker = Mosquitto::start();
    let heard = broker.subscriber();
    let site = rig::site(&format!("{}home_assistant = true\n", broker.settings()));
    let receiver = Receiver::plug_in(&site.path().join("north"), &[(7, WEST)]);
    let mut reader = Reader::start(site.path(), "--port north");
    let config = heard.message(CONFIG, 0);
    assert_eq!(
        (
            &config["state_topic"],
            &config["components"]["zone"]["platform"]
        ),
        (&json!(STATE), &json!("sensor"))
    );
    assert_eq!(config["availability"][0]["topic"], "plils/status");
    assert_eq!(heard.message("plils/status", 0), "online");
    assert_eq!(heard.message("plils/tags/7/fix", 30)["status"], "ok");
    assert!(matches!(&heard.messages(STATE)[..], [only] if only["zone"] == "west"));

    receiver.move_tag(7, EAST);
    assert_eq!(heard.message(STATE, 1)["zone"], "east");
    assert_eq!(
        heard.message("plils/events", 2),
        reader.get("events")["events"][2]
    );
    broker.publish("-t homeassistant/status -m online");
    assert_eq!(heard.message(CONFIG, 1), config);
    assert_eq!(heard.message(STATE, 2)["zone"], "east");

    receiver.change(|script| script.tags.clear());
    reader.shows("tags/7", "/presence", "stale");
    reader.ask("DELETE /api/v1/tags/7", &[]);
    assert_eq!(heard.message(CONFIG, 2), "(null)");
    reader.process.end_with(Signal::KILL);
    assert_eq!(heard.message("plils/status", 2), "offline", "the last will");
    let latecomer = broker.subscriber();
    assert_eq!(latecomer.message("plils/status", 0), "offline");
    assert!(
        [CONFIG, STATE, "plils/events"]
            .iter()
            .all(|topic| latecomer.messages(topic).is_empty())
    );
}

#[test]
#[ignore = "needs Mosquitto"]
fn after_a_broker_restart_all_is_sent_again_with_the_events_that_it_missed() {
    let mut broker = Mosquitto::start();
    let site = rig::site(&format!("{}home_assistant = true\n", broker.settings()));
    let receiver = Receiver::plug_in(&site.path().join("north"), &[(7, WEST)]);
    let mut reader = Reader::start(site.path(), "--port north");
    broker.subscriber().message("plils/tags/7/fix", 5);
    broker.process.end_with(Signal::KILL);
    reader.shows("health", "/problems/0/part", "mqtt");
    receiver.move_tag(7, EAST);
    let events = reader.shows("events", "/events/2/zone", "east")["events"].clone();

    // Held still, so that the subscriber is back first.
    reader.process.signal(Signal::STOP);
    broker.start_again();
    let heard = broker.subscriber();
    reader.process.signal(Signal::CONT);
    heard.message(CONFIG, 0);
    assert_eq!(heard.message(STATE, 0)["zone"], "east");
    assert_eq!(
        [0, 1].map(|number| heard.message("plils/events", number)),
        events.as_array().unwrap()[1..3]
    );
    reader.shows("health", "/status", "ok");
    assert!(reader.process.end_with(Signal::TERM).success());
    assert_eq!(heard.message("plils/status", 1), "offline");
}

#[test]
#[ignore = "needs Mosquitto"]
fn tls_and_the_login_are_checked_and_can_be_put_right_while_running() {
    let broker = Mosquitto::start();
    let heard = broker.subscriber();
    let url = format!(
        "[mqtt]\nurl = 'mqtts://plils@127.0.0.1:{}/hall'\n",
        broker.tls_port
    );
    let trusting = format!(
        "{url}ca_file = '{}'\n",
        broker.folder.path().join("ca.pem").display()
    );
    let site = rig::site(&format!("{url}password = '{PASSWORD}'"));
    let reader = Reader::start(site.path(), "--port north");
    reader.process.logs("no TLS with mqtts://127.0.0.1");
    rig::configure(site.path(), &format!("{trusting}password = 'wrong'"));
    reader.process.logs("refused the login");
    rig::configure(site.path(), &format!("{trusting}password = '{PASSWORD}'"));
    assert_eq!(heard.message("hall/status", 0), "online");
    assert!(!reader.process.log().contains(PASSWORD));
}

#[test]
#[ignore = "needs Mosquitto"]
fn a_forwarded_receiver_merges_with_a_near_one_and_outlasts_the_broker() {
    let mut broker = Mosquitto::start();
    let inputs = "inputs = [{ port = 'near' }, { forwarded = 'dock' }]";
    let site = rig::site(&format!("{inputs}\n{IMPATIENT}{}", broker.settings()));
    let reader = Reader::start(site.path(), "");
    reader
        .process
        .logs("input dock: no `plils forward` of this name");
    let arguments = format!(
        "forward --port far --name dock --mqtt mqtt://plils@127.0.0.1:{}",
        broker.port
    );
    let mut forwarder =
        Process::start(plils(site.path(), &arguments).env("PLILS_MQTT_PASSWORD", PASSWORD));
    reader.process.logs("input dock: there is no such port");

    let receiver = Receiver::plug_in(&site.path().join("far"), &[(7, WEST)]);
    reader.shows("tags/7", "/input", "dock");
    receiver.change(|script| script.ports.push(Pty::plug_in(&site.path().join("near"))));
    eventually(|| {
        let inputs = &reader.get("health")["inputs"];
        let repeated = |index: usize| inputs[index]["messages"]["repeated"].as_u64().unwrap();
        (repeated(0) + repeated(1) > 20)
            .then_some(())
            .ok_or(inputs.to_string())
    });
    receiver.change(|script| script.ports.truncate(1));

    broker.process.end_with(Signal::KILL);
    reader.shows("health", "/inputs/1/state", "failed");
    reader.shows("tags/7", "/presence", "unknown");
    broker.start_again();
    reader.shows("tags/7", "/presence", "live");
    assert!(forwarder.end_with(Signal::TERM).success());
    reader.shows("health", "/inputs/1/state", "absent");
    assert_eq!(reader.events(), ["7 entry west moved"]);
}

#[test]
#[ignore = "needs Mosquitto"]
fn a_visit_while_the_broker_is_down_is_forwarded_afterwards() {
    let mut broker = Mosquitto::start();
    let inputs = "inputs = [{ forwarded = 'dock' }]";
    let site = rig::site(&format!("{inputs}\n{}", broker.settings()));
    let receiver = Receiver::plug_in(&site.path().join("dock"), &[(7, WEST)]);
    let url = format!("mqtt://plils:{PASSWORD}@127.0.0.1:{}", broker.port);
    let arguments = format!("forward --port dock --mqtt {url}");
    let _forwarder = Process::start(&mut plils(site.path(), &arguments));
    let reader = Reader::start(site.path(), "");
    reader.shows("events", "/events/0/zone", "west");

    broker.process.end_with(Signal::KILL);
    for place in [EAST, WEST] {
        receiver.move_tag(7, place);
        std::thread::sleep(std::time::Duration::from_secs(2));
    }
    broker.start_again();
    let events = reader.shows("events", "/events/4/zone", "west");
    let time = |index: usize| events["events"][index]["time"].as_str().unwrap();
    let [entered, left] = [2, 3].map(|index| time(index).parse::<Utc>().unwrap().unix_s());
    assert!((1.0..4.0).contains(&(left - entered)), "{events}");
}

#[test]
#[ignore = "needs Mosquitto"]
fn a_backlog_brings_back_nothing_of_a_tag_that_was_erased_meanwhile() {
    let mut broker = Mosquitto::start();
    let inputs = "inputs = [{ forwarded = 'dock' }]";
    let site = rig::site(&format!("{inputs}\n{}", broker.settings()));
    let receiver = Receiver::plug_in(&site.path().join("dock"), &[(7, WEST), (8, WEST)]);
    let url = format!("mqtt://plils:{PASSWORD}@127.0.0.1:{}", broker.port);
    let arguments = format!("forward --port dock --mqtt {url}");
    let _forwarder = Process::start(&mut plils(site.path(), &arguments));
    let reader = Reader::start(site.path(), "");
    reader.shows("events", "/events/1/zone", "west");

    broker.process.end_with(Signal::KILL);
    std::thread::sleep(std::time::Duration::from_secs(1));
    receiver.change(|script| script.tags = [(8, EAST)].into());
    std::thread::sleep(std::time::Duration::from_secs(1));
    // It fails only because the broker cannot be cleared.
    fails(site.path(), "history . erase 7");
    broker.start_again();
    reader.shows("history/last?tag=8", "/tags/0/zones", json!(["east"]));
    assert!(fails(site.path(), "history . track 7").contains("no tag `7`"));
}

/// Leaves tag 7 on the broker, as a reader that has since been stopped.
fn site_with_retained_tag(broker: &Mosquitto, settings: &str) -> TempDir {
    let site = rig::site(&format!(
        "{settings}\n{}home_assistant = true\n",
        broker.settings()
    ));
    let _receiver = Receiver::plug_in(&site.path().join("north"), &[(7, WEST)]);
    let mut reader = Reader::start(site.path(), "--port north");
    broker.comes_to_retain(&[CONFIG, STATUS, STATE]);
    reader.process.end_with(Signal::TERM);
    site
}

#[test]
#[ignore = "needs Mosquitto"]
fn erase_clears_the_broker_with_the_reader_stopped_or_says_that_it_could_not() {
    for settings in ["", "history.enabled = false"] {
        let mut broker = Mosquitto::start();
        let site = site_with_retained_tag(&broker, settings);
        assert!(fails(site.path(), "history . erase 77").contains("no tag `77`"));
        succeeds(site.path(), "history . erase 7");
        assert_eq!(broker.retained(), [STATUS]);

        broker.process.end_with(Signal::KILL);
        let _reader = settings
            .is_empty()
            .then(|| Reader::start(site.path(), "--port north"));
        let refusal = fails(site.path(), "history . erase 7");
        assert!(
            refusal.contains("the broker may still hold") && refusal.contains("cannot reach"),
            "{refusal}"
        );
    }
}

#[test]
#[ignore = "needs Mosquitto"]
fn a_start_clears_what_no_tag_owns_and_nothing_of_others() {
    let broker = Mosquitto::start();
    let site = site_with_retained_tag(&broker, "history.enabled = false");
    let others = [
        "homeassistant/device/plils_2fhall__7/config",
        "plils/hall/tags/7/state",
    ];
    for topic in others {
        broker.publish(&format!("-r -q 1 -t {topic} -m {{}}"));
    }
    let reader = Reader::start(site.path(), "--port north");
    broker.comes_to_retain(&[others[0], others[1], STATUS]);

    // Whoever left it there.
    broker.publish(&format!("-r -q 1 -t {STATE} -m {{}}"));
    assert_eq!(reader.ask("DELETE /api/v1/tags/7", &[]).0, 200);
    assert_eq!(broker.retained(), [others[0], others[1], STATUS]);
}

#[test]
#[ignore = "needs Mosquitto"]
fn changed_settings_leave_nothing_behind() {
    let broker = Mosquitto::start();
    let site = site_with_retained_tag(&broker, "");
    let plain = broker.settings();
    rig::configure(site.path(), &plain);
    let _reader = Reader::start(site.path(), "--port north");
    broker.comes_to_retain(&[STATUS, STATE]);
    for (settings, expected) in [
        (
            format!("{plain}home_assistant = true"),
            &[CONFIG, STATUS, STATE][..],
        ),
        (format!("{plain}home_assistant = false"), &[STATUS, STATE]),
        (
            plain.replace("'\nusername", "/hall'\nusername"),
            &["hall/status", "hall/tags/7/state", STATUS],
        ),
        (String::new(), &["hall/status", STATUS]),
    ] {
        rig::configure(site.path(), &settings);
        broker.comes_to_retain(expected);
    }
}

#[test]
#[ignore = "needs Mosquitto"]
fn an_acl_that_denies_the_topics_is_named_until_it_is_put_right() {
    let acl = r"printf 'user plils\ntopic readwrite ready\n' > acl";
    let broker = Mosquitto::start_with(acl, "acl_file acl");
    let site = rig::site(&format!("{}home_assistant = true\n", broker.settings()));
    let _receiver = Receiver::plug_in(&site.path().join("north"), &[(7, WEST)]);
    let reader = Reader::start(site.path(), "--port north");
    reader
        .process
        .logs("read and write `plils/#` and `homeassistant/#`");
    reader.shows("health", "/problems/0/part", "mqtt");
    let refusal = fails(site.path(), "history . erase 8");
    assert!(refusal.contains("its ACL must let"), "{refusal}");

    fs::write(broker.folder.path().join("acl"), "user plils\ntopic #\n").unwrap();
    let heard = broker.subscriber();
    broker.process.signal(Signal::HUP);
    assert_eq!(heard.message("plils/events", 0)["zone"], "west");
    broker.comes_to_retain(&[CONFIG, STATUS, STATE]);
    reader.shows("health", "/status", "ok");
    assert_eq!(reader.process.log().matches("`homeassistant/#`").count(), 1);
}

#[test]
#[ignore = "needs Mosquitto"]
fn a_broker_that_will_not_do_is_refused_with_the_cause() {
    const NEW_KEY: &str = "openssl req -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost \
         -keyout server.key";
    let self_signed = format!("{NEW_KEY} -x509 -out server.pem; cp server.pem ca.pem");
    let version_1 = format!(
        "{NEW_KEY} | openssl x509 -req -CA ca.pem -CAkey ca.key -set_serial 2 -out server.pem"
    );
    for (preparation, settings, url, expected) in [
        (
            "",
            "retain_available false",
            "mqtt://plils@PLAIN",
            "`retain_available false`",
        ),
        (
            "",
            "max_packet_size 600",
            "mqtt://plils@PLAIN",
            "no message over 600 bytes",
        ),
        ("", "", "mqtt://PLAIN", "a password but no user name"),
        (
            "",
            "allow_anonymous true",
            "mqtt://PLAIN",
            "the password is not sent",
        ),
        (
            "",
            "",
            "mqtt://plils@TLS",
            "write mqtts:// if it expects TLS",
        ),
        ("", "", "mqtts://plils@PLAIN", "or write mqtt://"),
        (
            &self_signed,
            "",
            "mqtts://plils@TLS",
            "basicConstraints=CA:FALSE",
        ),
        (&version_1, "", "mqtts://plils@TLS", "subjectAltName"),
    ] {
        let broker = Mosquitto::start_with(preparation, settings);
        let url = url
            .replace("PLAIN", &format!("127.0.0.1:{}", broker.port))
            .replace("TLS", &format!("127.0.0.1:{}", broker.tls_port));
        let mut config = format!(
            "tags = [{{ id = 7, name = 'a' }}]\n\
             [mqtt]\nurl = '{url}'\npassword = '{PASSWORD}'\nhome_assistant = true\n"
        );
        if url.starts_with("mqtts") {
            config += &format!("ca_file = '{}/ca.pem'", broker.folder.path().display());
        }
        let site = rig::site(&config);
        let reader = Reader::start(site.path(), "--port north");
        reader.process.logs(expected);
        assert!(reader.get("health").to_string().contains(expected));
        assert!(!reader.process.log().contains(PASSWORD));
    }
}

#[test]
#[ignore = "needs Mosquitto"]
fn two_readers_of_one_prefix_are_told_once_and_clear_none_of_each_others_tags() {
    let broker = Mosquitto::start();
    let sites = [7, 8].map(|id| {
        let tags = format!("tags = [{{ id = {id}, name = 'a' }}]");
        rig::site(&format!("{tags}\n{}", broker.settings()))
    });
    let readers = (sites.each_ref()).map(|site| Reader::start(site.path(), "--port north"));
    let heard = broker.subscriber();
    heard.message("plils/tags/8/state", 2);
    for reader in &readers {
        let rivalry = "two clients share the client id `plils-reader`";
        reader.process.logs(rivalry);
        assert!(reader.get("health").to_string().contains(rivalry));
        assert_eq!(reader.process.log().matches(rivalry).count(), 1);
    }
    assert!(!heard.0.output().contains("(null)"));
}

#[test]
#[ignore = "needs Mosquitto"]
fn two_forwarders_of_one_name_are_named_in_health_until_one_leaves() {
    let broker = Mosquitto::start();
    let inputs = "inputs = [{ forwarded = 'dock' }]";
    let site = rig::site(&format!("{inputs}\n{}", broker.settings()));
    let _receiver = Receiver::plug_in(&site.path().join("dock"), &[(7, WEST)]);
    let reader = Reader::start(site.path(), "");
    let [first, second] = ["dock", "other/dock"].map(|port| {
        let url = format!("mqtt://plils:{PASSWORD}@127.0.0.1:{}", broker.port);
        let arguments = format!("forward --port {port} --mqtt {url}");
        Process::start(&mut plils(site.path(), &arguments))
    });
    let rivalry = "two clients share the client id `plils-forward-dock`";
    for process in [&first, &second, &reader.process] {
        process.logs(rivalry);
    }
    let health = reader.shows("health", "/inputs/0/state", "failed");
    assert!(health["problems"].to_string().contains(rivalry));
    drop(second);
    reader.shows("health", "/inputs/0/state", "working");
    assert_eq!(first.log().matches(rivalry).count(), 1);
}
