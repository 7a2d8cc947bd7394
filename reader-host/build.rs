//! Embeds the page again when a file is added to it, which the compiler alone would not notice.

fn main() {
    println!("cargo::rerun-if-changed=web");
}
