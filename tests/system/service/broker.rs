//! What the reader publishes, against Mosquitto and its own clients. `.ci/broker` runs these.

mod forwarding;
pub mod mosquitto;
mod scanners;

use std::fs;

use rustix::process::Signal;
use serde_json::json;
use tempfile::TempDir;

use self::mosquitto::{Mosquitto, PASSWORD};
use super::rig::{self, EAST, Reader, Receiver, WEST};
use crate::support::{fails, succeeds};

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
    // A later tag's state shows that the reader has been through all tags since.
    receiver.move_tag(8, WEST);
    heard.message("plils/tags/8/state", 0);
    reader.process.end_with(Signal::KILL);
    assert_eq!(heard.message("plils/status", 2), "offline", "the last will");
    assert_eq!(heard.messages(CONFIG).len(), 3, "it is cleared once");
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
fn alerts_have_a_topic_of_their_own() {
    let broker = Mosquitto::start();
    let heard = broker.subscriber();
    let alert = "alerts = [{ name = 'astray', when = 'out_of_zone', zone = 'west' }]";
    let site = rig::site(&format!("{alert}\n{}", broker.settings()));
    let receiver = Receiver::plug_in(&site.path().join("north"), &[(7, EAST)]);
    let reader = Reader::start(site.path(), "--port north");
    assert_eq!(heard.message("plils/alerts", 0)["state"], "raised");
    receiver.move_tag(7, WEST);
    assert_eq!(
        heard.message("plils/alerts", 1),
        reader.get("history/alerts")["alerts"][1]
    );
    assert!(
        heard
            .messages("plils/events")
            .iter()
            .all(|it| it["cause"] == "moved")
    );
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
