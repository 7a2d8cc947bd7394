//! Who is let in.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::net::TcpStream;

use super::rig::{self, Reader, eventually};
use crate::support::fails;

const BEARER: &str = "Authorization: Bearer first-long-token";
const STREAMS: [&str; 2] = ["GET /api/v1/stream", "GET /api/v1/observations"];

#[test]
fn without_a_token_only_this_machine_and_the_readers_own_page_are_served() {
    let site = rig::site("");
    let reader = Reader::start(site.path(), "--port north");
    let own_origin = format!("Origin: http://{}", reader.address);
    for (header, expected) in [
        ("Host: localhost:7545", 200),
        ("Host: [::1]:7545", 200),
        (&own_origin, 200),
        ("Host: rebound.example", 403),
        ("Host: localhost.example", 403),
        ("Origin: https://other.example", 403),
        ("Origin: http://127.0.0.1:1", 403),
        ("Origin: null", 403),
    ] {
        for line in ["GET /api/v1/tags", "GET /metrics", "DELETE /api/v1/tags/7"] {
            assert_eq!(
                reader.ask(line, &[header]).0,
                expected,
                "{line} with {header}"
            );
        }
    }
    // The refusal comes before any socket is opened.
    assert!(fails(site.path(), "run . --port north --listen 0.0.0.0:0").contains("needs a token"));
}

#[test]
fn a_token_is_asked_of_everyone_and_can_be_changed_while_running() {
    let site = rig::site("http.token = 'first-long-token'");
    let reader = Reader::start(site.path(), "--port north");
    let status = |token: &str| {
        let headers = [
            "Host: plils.example",
            &format!("Authorization: Bearer {token}"),
        ];
        reader.ask("GET /api/v1/health", &headers).0
    };
    assert_eq!(
        ["first-long-token", "first-long-toke", ""].map(status),
        [200, 401, 401]
    );
    for path in ["/metrics", "/api/v1/stream", "/api/v1/history/last"] {
        assert_eq!(reader.send(&format!("GET {path}"), &[]).0, 401);
    }
    rig::configure(site.path(), "http.token = 'other-long-token'");
    eventually(|| {
        (status("other-long-token") == 200)
            .then_some(())
            .ok_or("the old token".to_owned())
    });
    assert_eq!(status("first-long-token"), 401);
    assert!(!reader.process.log().contains("long-token"));
}

/// The routes are taken from the reader's own description, so a new one is tried too.
#[test]
fn a_viewer_reads_every_route_and_changes_nothing() {
    const VIEWER: &str = "Authorization: Bearer only-for-looking";
    const TOKENS: &str = "http = { token = 'first-long-token', view_token = 'only-for-looking' }";
    let site = rig::site(&format!("{TOKENS}\ntags = [{{ id = 7 }}]"));
    let reader = Reader::start(site.path(), "--port north");
    let files = || {
        ["site.toml", "anchors.csv", "model.plils", "survey.csv"]
            .map(|it| fs::read(site.path().join(it)).ok())
    };
    let (before, description, mut refused) = (files(), reader.get("openapi.json"), 0);
    for (path, operations) in description["paths"].as_object().unwrap() {
        let path = path
            .replace("{tag}", "7")
            .replace("{role}", "target")
            .replace("{id}", "7");
        for method in ["get", "post", "put", "patch", "delete"] {
            let line = format!("{} {path}", method.to_uppercase());
            let status = |headers| reader.send(&line, headers).0;
            match (method, operations.get(method)) {
                ("get", Some(_)) => assert_eq!(status(&[VIEWER]), status(&[BEARER]), "{line}"),
                (_, Some(_)) => {
                    assert_eq!([status(&[VIEWER]), status(&[])], [403, 401], "{line}");
                    refused += 1;
                }
                (_, None) => assert!(matches!(status(&[VIEWER]), 403 | 405), "{line}"),
            }
        }
    }
    assert!(refused >= 20 && files() == before, "{refused}");
    assert!(
        reader
            .ask("GET /api/v1/page", &[VIEWER])
            .1
            .contains("\"may_change\":false")
    );

    let stream = reader.send(STREAMS[0], &[VIEWER]).1;
    rig::configure(site.path(), "http.token = 'first-long-token'\n");
    assert_ends(stream);
    assert_eq!(reader.ask("GET /api/v1/tags", &[VIEWER]).0, 401);
    assert!(!reader.process.log().contains("only-for-looking"));
}

#[test]
fn a_view_token_that_would_restrict_nobody_is_refused() {
    for (tokens, expected) in [
        ("view_token = 'a'", "restricts nobody"),
        ("token = 'a', view_token = 'a'", "must differ"),
        (
            "token = 'first-long-token', view_token = 'a', listen = '0.0.0.0:7545'",
            "at least 12",
        ),
    ] {
        let site = rig::site(&format!("http = {{ {tokens} }}"));
        assert!(fails(site.path(), "check .").contains(expected), "{tokens}");
    }
}

/// Reads until the reader closes the connection.
#[track_caller]
fn assert_ends(mut answer: impl io::Read) {
    let outcome = io::copy(&mut answer, &mut io::sink()).map_err(|error| error.kind());
    assert!(
        matches!(outcome, Ok(_) | Err(ErrorKind::ConnectionReset)),
        "{outcome:?}"
    );
}

#[test]
fn streams_end_when_their_token_no_longer_holds_and_not_before() {
    let site = rig::site("");
    let reader = Reader::start(site.path(), "--port north");
    let without_token = STREAMS.map(|line| reader.send(line, &[]).1);
    let mut with_token = reader.stream("", &[BEARER]);
    rig::configure(site.path(), "http.token = 'first-long-token'");
    without_token.into_iter().for_each(assert_ends);
    with_token.next_of("site");

    let with_old_token = STREAMS.map(|line| reader.send(line, &[BEARER]).1);
    rig::configure(site.path(), "http.token = 'other-long-token'");
    with_old_token.into_iter().for_each(assert_ends);
}

#[test]
fn clients_without_the_token_cannot_lock_out_those_with_it() {
    let site = rig::site("http.token = 'first-long-token'");
    let reader = Reader::start(site.path(), "--port north");
    let mut stream = reader.stream("", &[BEARER]);
    let request = "GET /api/v1/openapi.json HTTP/1.1\r\nHost: localhost\r\n\r\n";
    // Half say nothing, and half ask and never read.
    let strangers = Vec::from_iter((0..400).map(|number| {
        let mut socket = TcpStream::connect(reader.address).unwrap();
        let requests = request.repeat(number % 2 * 10);
        socket.write_all(requests.as_bytes()).unwrap();
        socket
    }));
    assert_eq!(reader.ask("GET /api/v1/health", &[BEARER]).0, 200);
    assert_eq!(reader.ask("GET /", &[]).0, 200);
    // The oldest gave way, and the newest were not waited for.
    assert_ends(&strangers[0]);
    strangers[398].set_nonblocking(true).unwrap();
    let still_open = strangers[398].peek(&mut [0]).unwrap_err();
    assert_eq!(still_open.kind(), ErrorKind::WouldBlock);
    rig::configure(site.path(), "name = 'a'\nhttp.token = 'first-long-token'");
    stream.next_of("site");
}

#[test]
fn both_kinds_of_stream_share_one_cap() {
    let site = rig::site("");
    let reader = Reader::start(site.path(), "--port north");
    let lines = STREAMS.iter().cycle().take(100);
    let mut streams = Vec::from_iter(lines.map(|line| reader.send(line, &[])));
    assert!(streams.iter().all(|(status, _)| *status == 200));
    assert_eq!(STREAMS.map(|line| reader.send(line, &[]).0), [429; 2]);
    assert_eq!(reader.ask("GET /api/v1/health", &[]).0, 200);
    streams.pop();
    eventually(|| match reader.send(STREAMS[0], &[]).0 {
        200 => Ok(()),
        status => Err(status.to_string()),
    });
}

#[test]
fn erase_says_which_token_the_reader_wants() {
    let site = rig::site("");
    let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_plils"));
    command.env("PLILS_TOKEN", "first-long-token");
    let _reader = Reader::start_with(command, site.path(), "--port north");
    let refusal = fails(site.path(), "history . erase 7");
    assert!(refusal.contains("put that in PLILS_TOKEN"), "{refusal}");
}
