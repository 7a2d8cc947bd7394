//! A site with the text that it was read from, to tell a file that was edited from one that was
//! deleted, emptied or caught half written.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Result, bail, ensure};
use plils_site::config::{Config, Secret};
use plils_site::{Site, read_text};

/// No less than either file may have.
const MAX_FILE_MB: u64 = 16;

/// The texts of site.toml and anchors.csv, which are empty if there is no such file.
#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    config: Secret,
    anchors: String,
}

impl Snapshot {
    /// Reads the site in `folder`.
    pub fn take(folder: &Path) -> Result<(Site, Self)> {
        let mut site = Site::open(folder)?;
        let snapshot = Self::of(&site);
        // The file may have changed between the two readings, and the text is what is judged.
        site.set_config(snapshot.config())?;
        Ok((site, snapshot))
    }

    /// Reads the texts of a site that is open already.
    pub fn of(site: &Site) -> Self {
        let text = |name| read_text(&site.path(name), MAX_FILE_MB).unwrap_or_default();
        Self {
            config: text(Site::CONFIG).into(),
            anchors: text(Site::ANCHORS),
        }
    }

    pub fn config(&self) -> &str {
        self.config.reveal()
    }

    /// Whether its site.toml has nothing but the start of the other's.
    pub fn is_beginning_of(&self, other: &Self) -> bool {
        other.config().starts_with(self.config())
    }
}

/// Refuses a site that looks like the remains of the one before it.
pub fn check_whole(
    (old_site, old): (&Site, &Snapshot),
    (site, new): (&Site, &Snapshot),
) -> Result<()> {
    let emptied = |name, what| match site.existing(name) {
        Some(path) => format!("{} has no {what} left", path.display()),
        None => format!("{} is missing", site.path(name).display()),
    };
    const ADVICE: &str = "Restore it, or restart the reader to do without";
    ensure!(
        old_site.config.is_empty() || !site.config.is_empty(),
        "{}. {ADVICE}",
        emptied(Site::CONFIG, "settings")
    );
    ensure!(
        old_site.anchors.is_empty() || !site.anchors.is_empty(),
        "{}. {ADVICE}",
        emptied(Site::ANCHORS, "anchors")
    );

    // People delete the last zone or the last table, but not half a line or several tables.
    let lost_tables = tables(&old_site.config)
        .difference(&tables(&site.config))
        .count();
    let cut = if ends_within_line(old.config(), new.config())
        || lost_tables > 1 && new.is_beginning_of(old)
    {
        Site::CONFIG
    } else if ends_within_line(&old.anchors, &new.anchors) {
        Site::ANCHORS
    } else {
        return Ok(());
    };
    bail!(
        "{} is only the beginning of what it was, and seems half written. Save it again, or if it \
         is whole, end it with a line that holds a space",
        site.path(cut).display()
    )
}

fn tables(config: &Config) -> BTreeSet<&str> {
    let keys = config.keys.iter();
    keys.filter_map(|key| key.split('.').next()).collect()
}

/// Whether `new` is `old` up to the middle of one of its lines.
fn ends_within_line(old: &str, new: &str) -> bool {
    const LINE_ENDS: [char; 2] = ['\n', '\r'];
    let rest_of_line = old
        .strip_prefix(new)
        .and_then(|rest| rest.split(LINE_ENDS).next());
    !new.is_empty()
        && !new.ends_with(LINE_ENDS)
        && rest_of_line.is_some_and(|rest| !rest.trim().is_empty())
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    const CONFIG: &str = "version = 1\nname = 'Hall'\n# Slow tags\n[radio]\nh0_ms = 10000\n\
        [[tags]]\nid = 1\nname = 'a'\n[[tags]]\nid = 2\nname = 'b'\n";
    const ANCHORS: &str = "anchor,x_m,y_m\nA,0,0\nB,10,0\nC,10,8.5\n";

    /// The complaint when the file `name` becomes `text`, or is deleted.
    fn complaint(name: &str, text: Option<&str>) -> String {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join(Site::CONFIG), CONFIG).unwrap();
        fs::write(folder.path().join(Site::ANCHORS), ANCHORS).unwrap();
        let (old_site, old) = Snapshot::take(folder.path()).unwrap();
        let path = folder.path().join(name);
        match text {
            Some(text) => fs::write(path, text).unwrap(),
            None => fs::remove_file(path).unwrap(),
        }
        let checked = Snapshot::take(folder.path())
            .and_then(|(site, new)| check_whole((&old_site, &old), (&site, &new)));
        checked.err().map(|it| it.to_string()).unwrap_or_default()
    }

    fn up_to(text: &'static str, end: &str) -> Option<&'static str> {
        Some(&text[..text.find(end).unwrap() + end.len()])
    }

    #[test]
    fn remains_are_refused() {
        for (name, text, expected) in [
            (Site::CONFIG, None, "site.toml is missing"),
            (Site::CONFIG, Some(""), "no settings left"),
            (Site::CONFIG, Some("# a\n[http]\n"), "no settings left"),
            (Site::CONFIG, up_to(CONFIG, "= 1\n"), "no settings left"),
            (Site::CONFIG, up_to(CONFIG, "Hall'\n"), "half written"),
            (Site::CONFIG, up_to(CONFIG, "= 1000"), "half written"),
            (Site::ANCHORS, None, "anchors.csv is missing"),
            (Site::ANCHORS, Some(""), "anchors.csv"),
            (Site::ANCHORS, up_to(ANCHORS, "y_m\n"), "anchors.csv"),
            (Site::ANCHORS, up_to(ANCHORS, "C,10,8"), "half written"),
        ] {
            let complaint = complaint(name, text);
            assert!(complaint.contains(expected), "{text:?}: {complaint}");
        }
    }

    #[test]
    fn edits_at_the_end_are_taken() {
        for (name, text) in [
            (Site::CONFIG, up_to(CONFIG, "'a'")),
            (Site::CONFIG, up_to(CONFIG, "10000\n")),
            (Site::CONFIG, Some("version = 1\nname = 'Hall'\n \n")),
            (Site::ANCHORS, up_to(ANCHORS, "B,10,0\n")),
            (Site::ANCHORS, Some(&ANCHORS.replace("8.5", "8"))),
        ] {
            assert_eq!(complaint(name, text), "", "{text:?}");
        }
    }
}
