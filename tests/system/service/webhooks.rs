//! Webhooks, against endpoints that fail, hang and come back.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering::Relaxed};
use std::{fs, thread};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use parking_lot::Mutex;
use plils::tracking::history::History;
use ring::hmac;
use serde_json::Value;

use super::rig::eventually;
use super::yard::{self, DOCK, OPEN, Yard};

/// It is in the login, the path and the query.
const IN_URL: &str = "31415926";
const KEY: &[u8] = b"the twenty-four byte key";
const THERE_AND_BACK: [&str; 4] = ["zone.entry", "alert.raised", "zone.exit", "alert.cleared"];

#[derive(Clone)]
struct Request {
    headers: HashMap<String, String>,
    body: String,
}

/// Answers with `status`, and keeps the requests that it has accepted.
struct Endpoint {
    port: u16,
    status: Arc<AtomicU16>,
    accepted: Arc<Mutex<Vec<Request>>>,
}

impl Endpoint {
    fn start(status: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let endpoint = Self {
            port: listener.local_addr().unwrap().port(),
            status: Arc::new(status.into()),
            accepted: Arc::default(),
        };
        let (status, accepted) = (endpoint.status.clone(), endpoint.accepted.clone());
        thread::spawn(move || {
            for mut socket in listener.incoming().flatten() {
                let (request, status) = (read(&socket), status.load(Relaxed));
                accepted.lock().extend(request.filter(|_| status == 200));
                _ = write!(
                    socket,
                    "HTTP/1.1 {status} X\r\nConnection: close\r\nLocation: /\r\nContent-Length: 0\r\n\r\n"
                );
            }
        });
        endpoint
    }

    /// Waits for so many messages, and gives them without repeats. Their ids must never fall
    /// below one that is new.
    #[track_caller]
    fn messages(&self, count: usize) -> Vec<Value> {
        eventually(|| {
            let mut messages = Vec::<Value>::new();
            for request in self.accepted.lock().iter() {
                let message: Value = request.body.parse().unwrap();
                assert_eq!(
                    request.headers["webhook-id"],
                    message["data"]["id"].to_string()
                );
                if !messages.contains(&message) {
                    assert!(
                        messages.last().and_then(|it| it["data"]["id"].as_i64())
                            < message["data"]["id"].as_i64()
                    );
                    messages.push(message);
                }
            }
            if messages.len() < count {
                Err(format!("{messages:?}"))
            } else {
                Ok(messages)
            }
        })
    }

    #[track_caller]
    fn types(&self, count: usize) -> Vec<Value> {
        Vec::from_iter(self.messages(count).iter().map(|it| it["type"].clone()))
    }
}

fn read(socket: &TcpStream) -> Option<Request> {
    let mut socket = BufReader::new(socket);
    let head = socket
        .by_ref()
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty());
    let header = |line: String| {
        line.split_once(": ")
            .map(|(name, value)| (name.to_lowercase(), value.to_owned()))
    };
    let headers: HashMap<_, _> = head.filter_map(header).collect();
    let mut body = vec![0; headers.get("content-length")?.parse().ok()?];
    socket.read_exact(&mut body).ok()?;
    Some(Request {
        headers,
        body: String::from_utf8(body).ok()?,
    })
}

fn webhook(scheme: &str, port: u16) -> String {
    let secret = STANDARD.encode(KEY);
    format!(
        "[[webhooks]]\nurl = '{scheme}://me:{IN_URL}@127.0.0.1:{port}/{IN_URL}?key={IN_URL}'\nsecret = 'whsec_{secret}'\n"
    )
}

#[test]
fn all_is_delivered_signed_and_in_order_through_an_outage_and_a_kill() {
    let endpoint = Endpoint::start(200);
    let site = yard::site(&webhook("http", endpoint.port));
    let mut yard = Yard::start(site.path());
    yard.drive("cart", OPEN, DOCK);
    assert_eq!(
        endpoint.messages(2)[0]["data"],
        yard.reader.get("events")["events"][0]
    );
    let Request { headers, body } = endpoint.accepted.lock()[0].clone();
    let signed = format!(
        "{}.{}.{body}",
        headers["webhook-id"], headers["webhook-timestamp"]
    );
    let code = STANDARD
        .decode(headers["webhook-signature"].strip_prefix("v1,").unwrap())
        .unwrap();
    hmac::verify(
        &hmac::Key::new(hmac::HMAC_SHA256, KEY),
        signed.as_bytes(),
        &code,
    )
    .unwrap();
    assert_eq!(
        headers["authorization"],
        format!("Basic {}", STANDARD.encode(format!("me:{IN_URL}")))
    );

    endpoint.status.store(302, Relaxed);
    yard.drive("cart", DOCK, OPEN);
    yard.reader.process.logs("webhook 1 (http://127.0.0.1");
    yard.reader.shows("health", "/problems/0/part", "webhook");
    yard.kill_and_start(site.path());
    yard.drive("erased", OPEN, DOCK);
    yard.drive("cart", OPEN, DOCK);
    assert_eq!(yard.reader.ask("DELETE /api/v1/tags/erased", &[]).0, 200);
    endpoint.status.store(200, Relaxed);
    assert_eq!(
        endpoint.types(6),
        [&THERE_AND_BACK[..], &THERE_AND_BACK[..2]].concat()
    );
    yard.reader.shows("health", "/status", "ok");
}

#[test]
fn a_new_history_learns_how_far_a_webhook_has_got() {
    let endpoint = Endpoint::start(500);
    let site = yard::site(&webhook("http", endpoint.port));
    let (mut yard, path) = (Yard::start(site.path()), site.path().join("history.sqlite"));
    yard.drive("cart", OPEN, OPEN);
    yard.reader.shows("history/last", "/tags/0/tag", "cart");
    fs::rename(&path, site.path().join("old.sqlite")).unwrap();
    let has_place =
        || History::open(&path).is_ok_and(|it| it.deliveries().is_ok_and(|it| it.len() == 1));
    eventually(|| has_place().then_some(()).ok_or("no place".to_owned()));
    yard.drive("cart", OPEN, DOCK);
    yard.reader
        .shows("history/alerts", "/alerts/0/state", "raised");
    yard.kill_and_start(site.path());
    endpoint.status.store(200, Relaxed);
    assert_eq!(endpoint.types(2), THERE_AND_BACK[..2]);
}

#[test]
fn endpoints_that_hang_or_are_down_hold_up_nothing_and_show_no_secret() {
    let (working, hanging) = (
        Endpoint::start(200),
        TcpListener::bind("127.0.0.1:0").unwrap(),
    );
    let not_tls = TcpListener::bind("127.0.0.1:0").unwrap();
    let [hanging_port, not_tls_port] =
        [&hanging, &not_tls].map(|it| it.local_addr().unwrap().port());
    thread::spawn(move || {
        not_tls
            .incoming()
            .flatten()
            .for_each(|mut it| _ = it.write_all(b"hello, world"))
    });
    let others = webhook("http", hanging_port) + &webhook("http", working.port);
    let site = yard::site(&(others.clone() + &webhook("https", not_tls_port)));
    let mut yard = Yard::start(site.path());
    yard.drive("cart", OPEN, DOCK);
    yard.drive("cart", DOCK, OPEN);
    assert_eq!(working.types(4), THERE_AND_BACK);
    let health = yard.reader.shows("health", "/webhooks/0/working", false);
    assert_eq!(
        [1, 2].map(|it| &health["webhooks"][it]["working"]),
        [true, false]
    );
    let metrics = yard.reader.ask("GET /metrics", &[]).1;
    assert!(metrics.contains("plils_webhook_up{webhook=\"1\"} 0"));
    let history = String::from_utf8_lossy(&fs::read(site.path().join("history.sqlite")).unwrap())
        .into_owned();
    for text in [health.to_string(), yard.reader.process.log(), history] {
        assert!(!text.contains(IN_URL), "{text}");
    }

    // A corrected URL gets what was waiting, and an added one only what follows.
    let [corrected, added] = [200; 2].map(Endpoint::start);
    yard::configure(
        site.path(),
        &(others + &webhook("http", corrected.port) + &webhook("http", added.port)),
    );
    assert_eq!(corrected.types(4), THERE_AND_BACK);
    yard.drive("cart", OPEN, DOCK);
    assert_eq!(added.types(2), THERE_AND_BACK[..2]);
}
