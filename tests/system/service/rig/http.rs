//! Just enough of an HTTP client. It speaks HTTP/1.0, whose bodies are not chunked.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use serde_json::Value;

use super::{Reader, eventually};

impl Reader {
    /// Sends `line`, such as `GET /metrics`, and gives the status and the unread body.
    pub fn send(&self, line: &str, headers: &[&str]) -> (u16, BufReader<TcpStream>) {
        let mut socket = TcpStream::connect(self.address).unwrap();
        socket
            .set_read_timeout(Some(Duration::from_secs(40)))
            .unwrap();
        let mut head = format!("{line} HTTP/1.0\r\n");
        if !headers.iter().any(|header| header.starts_with("Host:")) {
            head += &format!("Host: {}\r\n", self.address);
        }
        head.extend(headers.iter().map(|header| format!("{header}\r\n")));
        socket.write_all((head + "\r\n").as_bytes()).unwrap();
        let mut body = BufReader::new(socket);
        let head: Vec<_> = body
            .by_ref()
            .lines()
            .map(Result::unwrap)
            .take_while(|line| !line.is_empty())
            .collect();
        (head[0].split(' ').nth(1).unwrap().parse().unwrap(), body)
    }

    /// Sends `line` with a JSON body, and gives the status and the answer.
    pub fn post(&self, line: &str, body: &Value) -> (u16, String) {
        self.post_text(line, "application/json", &body.to_string())
    }

    pub fn post_text(&self, line: &str, media_type: &str, body: &str) -> (u16, String) {
        let (method, path) = line.split_once(' ').unwrap();
        let request = ureq::http::Request::builder()
            .method(method)
            .uri(format!("http://{}/api/v1/{path}", self.address))
            .header("Content-Type", media_type);
        let config = ureq::Agent::config_builder().proxy(None);
        let agent = config.http_status_as_error(false).build().new_agent();
        let mut answer = agent.run(request.body(body).unwrap()).unwrap();
        (
            answer.status().as_u16(),
            answer.body_mut().read_to_string().unwrap(),
        )
    }

    pub fn ask(&self, line: &str, headers: &[&str]) -> (u16, String) {
        let (status, body) = self.send(line, headers);
        (status, std::io::read_to_string(body).unwrap())
    }

    /// The answer at `/api/v1/{path}`, whatever its status.
    pub fn get(&self, path: &str) -> Value {
        serde_json::from_str(&self.ask(&format!("GET /api/v1/{path}"), &[]).1).unwrap()
    }

    /// Waits until the answer at `path` has `expected` at `pointer`, and gives that answer.
    #[track_caller]
    pub fn shows(&self, path: &str, pointer: &str, expected: impl Into<Value>) -> Value {
        let expected = expected.into();
        eventually(|| match self.get(path) {
            answer if answer.pointer(pointer) == Some(&expected) => Ok(answer),
            answer => Err(format!("{path}{pointer} is not {expected} in {answer}")),
        })
    }

    /// Each event so far, as in `7 entry west moved`.
    pub fn events(&self) -> Vec<String> {
        let line = |event: &Value| {
            ["tag", "type", "zone", "cause"]
                .map(|key| event[key].as_str().unwrap())
                .join(" ")
        };
        self.get("events?after=0")["events"]
            .as_array()
            .unwrap()
            .iter()
            .map(line)
            .collect()
    }

    pub fn stream(&self, query: &str, headers: &[&str]) -> Stream {
        let (status, body) = self.send(&format!("GET /api/v1/stream{query}"), headers);
        assert_eq!(status, 200);
        Stream(body)
    }
}

/// Server-sent messages, as kind and data.
pub struct Stream(BufReader<TcpStream>);

impl Iterator for Stream {
    type Item = (String, Value);

    fn next(&mut self) -> Option<Self::Item> {
        let mut kind = String::new();
        for line in self.0.by_ref().lines().map_while(Result::ok) {
            match line.split_once(": ") {
                Some(("event", name)) => kind = name.to_owned(),
                Some(("data", data)) => return Some((kind, serde_json::from_str(data).unwrap())),
                _ => {}
            }
        }
        None
    }
}

impl Stream {
    /// The data of the next message of this kind.
    #[track_caller]
    pub fn next_of(&mut self, wanted: &str) -> Value {
        let found = self.take(2000).find(|(kind, _)| kind == wanted);
        found.unwrap_or_else(|| panic!("no `{wanted}` came")).1
    }
}
