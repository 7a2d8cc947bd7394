//! A simulated room, its receiver, and the built `plils` reading it. The load benchmark uses it too.

mod http;
mod process;
pub mod receiver;

use std::fs;
use std::path::Path;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use plils::workflows::simulation::convert;
use plils::workflows::training::Survey;
use plils_engine::Variant;
use plils_sim::{Point, Room, Scenario};
use plils_site::model::ModelFile;
use plils_site::{Site, anchors};
use tempfile::TempDir;

pub use self::process::{Process, Reader};
pub use self::receiver::{Pty, Receiver, frame_bytes};

/// Well inside the zones `west` and `east`.
pub const WEST: Point = Point::new(1.0, 2.0);
pub const EAST: Point = Point::new(5.0, 2.0);

pub const ZONES: &str = "
[[zones]]
name = 'west'
corners = [[-1, -1], [3, -1], [3, 5], [-1, 5]]
[[zones]]
name = 'east'
corners = [[3, -1], [7, -1], [7, 5], [3, 5]]
";
pub const IMPATIENT: &str = "[presence]\nstale_after_s = 2\naway_after_s = 3\n";

pub static ROOM: LazyLock<Room> = LazyLock::new(|| {
    let mut scenario = Scenario::built_in("paper-room").unwrap();
    scenario.survey.windows = 5;
    Room::new(&scenario, 1).unwrap()
});

/// The room's site folder, trained by the default method, with [`ZONES`] after `config`.
pub fn site(config: &str) -> TempDir {
    static MODEL: LazyLock<ModelFile> = LazyLock::new(|| {
        let site = Site {
            anchors: anchor_rows(),
            ..Site::default()
        };
        let mut survey = Survey::read(&site).unwrap();
        survey.samples = ROOM.survey().map(convert::sample).collect();
        survey
            .train(survey.default_method(), &Variant::default(), 0, &|_| {})
            .unwrap()
            .model
    });
    let folder = TempDir::new().unwrap();
    anchors::write(&folder.path().join(Site::ANCHORS), &anchor_rows()).unwrap();
    MODEL.write(&folder.path().join(Site::MODEL)).unwrap();
    configure(folder.path(), config);
    folder
}

pub fn configure(folder: &Path, config: &str) {
    fs::write(folder.join(Site::CONFIG), format!("{config}\n{ZONES}")).unwrap();
}

pub fn anchor_rows() -> Vec<anchors::AnchorRow> {
    let row = |anchor: &plils_sim::Anchor| anchors::AnchorRow {
        name: anchor.name.clone().into(),
        position: Some(convert::point(anchor.at)),
        node_id: Some(anchor.node_id),
        ..anchors::AnchorRow::default()
    };
    ROOM.anchors().iter().map(row).collect()
}

/// Tries until `attempt` gives a value. The limit is for a broken product, not a slow machine.
#[track_caller]
pub fn eventually<T>(mut attempt: impl FnMut() -> Result<T, String>) -> T {
    let started = Instant::now();
    loop {
        match attempt() {
            Ok(value) => return value,
            Err(seen) => assert!(
                started.elapsed() < Duration::from_secs(40),
                "gave up at: {seen}"
            ),
        }
        std::thread::sleep(Duration::from_millis(50));
    }
}
