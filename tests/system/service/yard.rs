//! A site whose tags are posted to it, so that a test says just when each is where.

use std::fs;
use std::path::Path;

use rustix::process::Signal;
use tempfile::TempDir;

use super::rig::Reader;

const ANCHORS: [[f64; 2]; 4] = [[0.0, 0.0], [20.0, 0.0], [20.0, 10.0], [0.0, 10.0]];
/// Its tags count as present, although their fixes are dated hours ago.
const SITE: &str = "
[presence]
stale_after_s = 86400
away_after_s = 86400
[[zones]]
name = 'dock'
corners = [[0, 0], [8, 0], [8, 10], [0, 10]]
[[tags]]
id = 'cart'
name = '=Cart <b>'
group = 'carts'
[[alerts]]
name = 'blocked'
when = 'in_zone'
zone = 'dock'
group = 'carts'
";
pub const DOCK: [f64; 2] = [4.0, 5.0];
pub const OPEN: [f64; 2] = [16.0, 5.0];

pub fn site(config: &str) -> TempDir {
    let site = TempDir::new().unwrap();
    let rows =
        (ANCHORS.iter().enumerate()).map(|(name, [x_m, y_m])| format!("A{name},{x_m},{y_m}\n"));
    let table = format!("anchor,x_m,y_m\n{}", String::from_iter(rows));
    fs::write(site.path().join("anchors.csv"), table).unwrap();
    configure(site.path(), config);
    site
}

pub fn configure(folder: &Path, config: &str) {
    fs::write(folder.join("site.toml"), format!("{config}\n{SITE}")).unwrap();
}

/// A reader of that site, and the time of its tags' next fixes. They are dated in the last hours.
pub struct Yard {
    pub reader: Reader,
    time_s: i64,
}

impl Yard {
    pub fn start(folder: &Path) -> Self {
        Self {
            reader: Reader::start(folder, ""),
            time_s: jiff::Timestamp::now().as_second() - 7200,
        }
    }

    pub fn kill_and_start(&mut self, folder: &Path) {
        self.reader.process.end_with(Signal::KILL);
        self.reader = Reader::start(folder, "");
    }

    /// Takes a tag from one place to another in 12 s, and leaves it there for 30 s.
    pub fn drive(&mut self, tag: &str, from: [f64; 2], to: [f64; 2]) {
        let mut table = String::from("time_s,tag,anchor,range_m\n");
        for second in 0..42 {
            let [x_m, y_m] =
                [0, 1].map(|it| from[it] + (to[it] - from[it]) * f64::from(second.min(12)) / 12.0);
            self.time_s += 1;
            for (name, [x, y]) in ANCHORS.iter().enumerate() {
                table += &format!(
                    "{},{tag},A{name},{:.3}\n",
                    self.time_s,
                    (x - x_m).hypot(y - y_m)
                );
            }
        }
        let (status, answer) = self
            .reader
            .post_text("POST observations", "text/csv", &table);
        assert!((200..300).contains(&status), "{answer}");
        let time = format!("{:.3}", jiff::Timestamp::from_second(self.time_s).unwrap());
        self.reader.shows(&format!("tags/{tag}"), "/time", time);
    }
}
