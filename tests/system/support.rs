//! Runs the built binary.

use std::path::Path;
use std::process::Command;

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
