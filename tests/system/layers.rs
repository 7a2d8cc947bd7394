//! The reader's layers import only what docs/architecture.md allows them to.

use std::fs;
use std::path::{Path, PathBuf};

const LAYERS: [&str; 5] = ["ingest", "tracking", "workflows", "service", "commands"];

/// Each source file below `folder` with its code, which leaves out comments and tests.
fn sources(folder: &Path) -> Vec<(PathBuf, String)> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.file_stem().unwrap() == "tests" {
        } else if path.is_dir() {
            found.extend(sources(&path));
        } else if path.extension().is_some_and(|it| it == "rs") {
            let text = fs::read_to_string(&path).unwrap();
            let lines = text.lines().take_while(|line| *line != "mod tests {");
            let code = lines.filter(|line| !line.trim_start().starts_with("//"));
            found.push((path, Vec::from_iter(code).join("\n")));
        }
    }
    found
}

#[test]
fn each_layer_imports_only_those_before_it() {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let folders = src.read_dir().unwrap().map(|entry| entry.unwrap().path());
    assert_eq!(folders.filter(|it| it.is_dir()).count(), LAYERS.len());
    for (index, layer) in LAYERS.into_iter().enumerate() {
        for (path, code) in sources(&src.join(layer)) {
            let path = path.strip_prefix(&src).unwrap();
            let later = LAYERS[index + 1..].iter();
            let mut barred = Vec::from_iter(later.map(|layer| format!("crate::{layer}")));
            // A list of imports from the root would hide a layer's name.
            barred.push("crate::{".to_owned());
            if layer != "commands" {
                barred.push("clap::".to_owned());
            }
            if !path.starts_with("workflows/planning") && !path.starts_with("workflows/simulation")
            {
                barred.push("plils_sim".to_owned());
            }
            for name in barred {
                assert!(!code.contains(&name), "{} uses {name}", path.display());
            }
        }
    }
}
