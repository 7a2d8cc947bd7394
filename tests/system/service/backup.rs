//! `plils backup`, and running the copy.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use rustix::process::Signal;
use tempfile::TempDir;

use super::rig::{self, EAST, Reader, Receiver, WEST};
use crate::support::{fails, succeeds};

const ALERT: &str = "alerts = [{ name = 'in the west', when = 'in_zone', zone = 'west' }]";

#[test]
fn a_copy_of_a_running_site_takes_its_place() {
    let (site, store) = (rig::site(ALERT), TempDir::new().unwrap());
    let (folder, copy) = (site.path(), store.path().join("new/monday"));
    fs::create_dir(folder.join("certificates")).unwrap();
    fs::write(store.path().join("ca.pem"), "elsewhere").unwrap();
    symlink(
        store.path().join("ca.pem"),
        folder.join("certificates/ca.pem"),
    )
    .unwrap();
    symlink("unplugged", folder.join("south")).unwrap();
    fs::set_permissions(folder.join("site.toml"), fs::Permissions::from_mode(0o600)).unwrap();
    let receiver = Receiver::plug_in(&folder.join("north"), &[(7, WEST), (8, EAST)]);
    let mut reader = Reader::start(folder, "--port north");
    let alerts = reader.shows("alerts", "/alerts/0/tag", "7");
    let events = reader.shows("events?zone=east", "/events/0/tag", "8");
    reader.shows("history/alerts", "/alerts/0/tag", "7");
    succeeds(folder, &format!("backup . {}", copy.display()));

    // The reader goes on storing, and what the copy has is a part of that.
    let copied = succeeds(&copy, "history . export");
    receiver.move_tag(8, WEST);
    reader.shows("history/last?tag=8", "/tags/0/zones/0", "west");
    assert!(reader.process.end_with(Signal::TERM).success());
    let all = succeeds(folder, "history . export");
    assert!(
        copied.lines().count() > 2 && copied.lines().all(|it| all.contains(it)) && all != copied
    );
    drop((receiver, site));

    assert_eq!(
        fs::read_to_string(copy.join("certificates/ca.pem")).unwrap(),
        "elsewhere"
    );
    assert_eq!(
        copy.join("site.toml")
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o600
    );
    succeeds(&copy, "check .");
    let receiver = Receiver::plug_in(&copy.join("north"), &[(7, WEST)]);
    let restored = Reader::start(&copy, "--port north");
    assert_eq!(
        restored.shows("health", "/status", "ok")["model"]["trained"],
        true
    );
    assert_eq!(restored.get("alerts"), alerts);
    assert_eq!(restored.get("events?zone=east")["events"], events["events"]);
    receiver.move_tag(7, EAST);
    restored.shows("history/alerts", "/alerts/1/state", "cleared");
}

#[test]
fn a_backup_replaces_nothing_and_leaves_nothing_when_it_fails() {
    let (site, store) = (rig::site(""), TempDir::new().unwrap());
    let back_up = format!("backup {} ", site.path().display());
    let disk = TempDir::new().unwrap();
    symlink(disk.path(), store.path().join("first")).unwrap();
    succeeds(store.path(), &(back_up.clone() + "first"));
    assert_eq!(disk.path().read_dir().unwrap().count(), 3);
    assert!(fails(site.path(), "backup . no/../in").contains("does not exist"));
    assert!(fails(store.path(), &(back_up.clone() + "first")).contains("replaces nothing"));
    assert!(fails(site.path(), "backup . backups/first").contains("inside the site"));
    assert!(fails(store.path(), "backup nowhere second").contains("none of a site's files"));
    fs::write(
        site.path().join("history.sqlite"),
        "not a database, and long enough to be read",
    )
    .unwrap();
    assert!(fails(store.path(), &(back_up + "second")).contains("move it away"));
    assert_eq!(store.path().read_dir().unwrap().count(), 1);
}
