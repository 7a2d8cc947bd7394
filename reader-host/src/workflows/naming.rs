//! Gives a tag a name in `site.toml`, leaving comments and all other keys as they are.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use plils_site::Site;
use plils_site::config::{Config, MAX_NAME_CHARS, is_name, without_identity_keys};
use toml_edit::{ArrayOfTables, DocumentMut, Item, Table, Value, value};

/// Names the tag with this `id` in the site in `folder`, or renames it.
pub fn name_tag(folder: &Path, id: &str, name: &str) -> Result<()> {
    let [id, name] = [id, name].map(|text| without_identity_keys(text.trim()));
    ensure!(
        is_name(&id) && is_name(&name),
        "an id and a name are each one line of 1 to {MAX_NAME_CHARS} characters"
    );
    let (site, mut change) = Site::change(folder)?;
    let tags = &site.config.tags;
    ensure!(
        !tags.iter().any(|tag| tag.name == name && *tag.id != *id),
        "another tag is called `{name}` already"
    );
    let index = tags.iter().position(|tag| *tag.id == *id);
    let text = edit(&site.config_text()?, index, &id, &name)?;
    let path = site.path(Site::CONFIG);
    Config::parse(&path, &text)?;
    change.write(&path, |file| Ok(file.write_all(text.as_bytes())?))?;
    change.commit()
}

/// `index` is the tag's place among those of `text`, if it is there.
fn edit(text: &str, index: Option<usize>, id: &str, name: &str) -> Result<String> {
    // The parser's own complaint would quote a line, which may hold a secret.
    let document = text.replace("\r\n", "\n").parse().ok();
    let mut document: DocumentMut = document.context("site.toml has just changed; try again")?;
    let table = Table::from_iter([("id", id), ("name", name)]);
    let tags = (document.entry("tags")).or_insert_with(|| ArrayOfTables::new().into());
    match (index, tags) {
        (Some(index), tags) => tags[index]["name"] = value(name),
        (None, Item::Value(Value::Array(inline))) => inline.push(table.into_inline_table()),
        (None, tags) => (tags.as_array_of_tables_mut().context("`tags` is no list")?).push(table),
    }
    let edited = document.to_string();
    Ok(if text.contains("\r\n") {
        edited.replace('\n', "\r\n")
    } else {
        edited
    })
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    const KEY: &str = "irk:00112233445566778899aabbccddeeff";

    #[test]
    fn a_tag_is_added_or_renamed_however_the_file_lists_them() {
        for before in [
            "# Mine\nname = 'Home'\n[history]\nkeep_days = 3\n",
            "# Mine\r\ntags = [{ id = 7, name = 'Cart' }]\r\n",
            "[[tags]]\nid = 7\nname = 'Cart'\n# Mine\n[history]\nkeep_days = 3\n",
        ] {
            let folder = tempfile::tempdir().unwrap();
            let (folder, path) = (folder.path(), folder.path().join(Site::CONFIG));
            fs::write(&path, before).unwrap();
            for (id, name) in [(KEY, "Phone"), ("7", "\"Van\""), (KEY, "Ann")] {
                name_tag(folder, id, name).unwrap();
            }
            let config = Site::open(folder).unwrap().config;
            assert_eq!(config.tags.len(), 2);
            assert_eq!(config.tag_name("7"), Some("\"Van\""));
            assert_eq!(config.tag_name(&without_identity_keys(KEY)), Some("Ann"));
            let after = fs::read_to_string(&path).unwrap();
            assert!(after.contains("# Mine") && !after.contains(KEY), "{after}");
            assert_eq!(after.contains('\r'), before.contains('\r'));
            for (id, name) in [("8", "Ann"), ("8", " "), ("a\nb", "c")] {
                assert!(name_tag(folder, id, name).is_err());
            }
            assert_eq!(fs::read_to_string(&path).unwrap(), after);
        }
    }
}
