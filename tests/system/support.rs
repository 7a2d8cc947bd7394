//! Runs the built binary, and makes small sites for it.

use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

/// `plils` with these space-separated arguments, to be run in `folder`.
pub fn plils(folder: &Path, arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_plils"));
    command
        .current_dir(folder)
        .args(arguments.split_whitespace());
    command
}

/// The standard output of a command that must succeed.
#[track_caller]
pub fn succeeds(folder: &Path, arguments: &str) -> String {
    let output = plils(folder, arguments).output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "plils {arguments}: {errors}");
    String::from_utf8(output.stdout).unwrap()
}

/// The standard error of a command that must fail without a panic.
#[track_caller]
pub fn fails(folder: &Path, arguments: &str) -> String {
    let output = plils(folder, arguments).output().unwrap();
    let errors = String::from_utf8(output.stderr).unwrap();
    assert!(
        matches!(output.status.code(), Some(1 | 2)),
        "plils {arguments}: {errors}"
    );
    errors
}

const UWB_ANCHORS: [[f64; 2]; 4] = [[0.0, 0.0], [7.0, 0.0], [7.0, 5.0], [0.0, 5.0]];

/// A 7 × 5 m room with a MaUWB anchor in each corner, and `config` at the end of its site.toml.
pub fn uwb_site(config: &str) -> TempDir {
    let site = TempDir::new().unwrap();
    let row = |(name, [x_m, y_m]): (usize, &[f64; 2])| format!("{name},{x_m},{y_m},1\n");
    let rows: String = UWB_ANCHORS.iter().enumerate().map(row).collect();
    fs::write(
        site.path().join("anchors.csv"),
        format!("anchor,x_m,y_m,z_m\n{rows}"),
    )
    .unwrap();
    let head = "device = 'mauwb'\noutline = [[0, 0], [7, 0], [7, 5], [0, 5]]\n";
    fs::write(site.path().join("site.toml"), format!("{head}{config}")).unwrap();
    site
}

/// The lines of a tag that rests in that room, once `spoil` has had each round's ranges.
pub fn mauwb_lines([x_m, y_m]: [f64; 2], rounds: usize, spoil: fn(&mut [i32; 4])) -> String {
    let mut ranges_cm = UWB_ANCHORS.map(|[x, y]| (100.0 * (x - x_m).hypot(y - y_m)).round() as i32);
    spoil(&mut ranges_cm);
    let [a, b, c, d] = ranges_cm;
    let line =
        |round| format!("AT+RANGE=tid:1,mask:0F,seq:{round},range:({a},{b},{c},{d},0,0,0,0)\n");
    (0..rounds).map(line).collect()
}
