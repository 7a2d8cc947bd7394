//! Who is let in.

use super::rig::{self, Reader, eventually};
use crate::support::fails;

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
