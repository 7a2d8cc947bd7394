//! Gives a tag a name and a group in `site.toml`, leaving comments and all other keys as they are.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use plils_site::Site;
use plils_site::config::{Config, ListedTag, MAX_NAME_CHARS, is_name, without_identity_keys};
use toml_edit::{ArrayOfTables, DocumentMut, Item, Table, Value};

use super::setup::set_in_list;

/// Lists the tag with this `id` in the site in `folder`, or changes its entry, and gives that. What
/// is not given stays as it is, and an empty `group` is none.
pub fn name_tag(
    folder: &Path,
    id: &str,
    name: Option<&str>,
    group: Option<&str>,
) -> Result<ListedTag> {
    let clean = |text: &str| without_identity_keys(text.trim()).into_owned();
    let (site, mut change) = Site::change(folder)?;
    let (id, tags) = (clean(id), &site.config.tags);
    let index = tags.iter().position(|tag| *tag.id == id);
    let (before, others) = (index.map(|it| &tags[it]), || {
        tags.iter().filter(|tag| *tag.id != id)
    });
    // A group that is typed in other letters is still that group.
    let spelt = |group: String| {
        let mut known = others().filter_map(|tag| tag.group.as_ref());
        known
            .find(|it| it.trim().to_lowercase() == group.to_lowercase())
            .cloned()
            .unwrap_or(group)
    };
    let listed = ListedTag {
        name: name
            .map(clean)
            .or(before.map(|it| it.name.clone()))
            .unwrap_or(id.clone()),
        group: match group {
            Some(group) => Some(clean(group)).filter(|it| !it.is_empty()).map(spelt),
            None => before.and_then(|it| it.group.clone()),
        },
        id: id.as_str().into(),
    };
    ensure!(
        is_name(&id) && is_name(&listed.name) && listed.group.as_deref().is_none_or(is_name),
        "an id, a name and a group are each one line of 1 to {MAX_NAME_CHARS} characters"
    );
    ensure!(
        before.is_some_and(|it| it.name == listed.name)
            || others().all(|tag| tag.name != listed.name),
        "another tag is called `{}` already",
        listed.name
    );
    let text = edit(&site.config_text()?, &site.config, index, &listed)?;
    let path = site.path(Site::CONFIG);
    Config::parse(&path, &text)?;
    change.write(&path, |file| Ok(file.write_all(text.as_bytes())?))?;
    change.commit().map(|()| listed)
}

/// `text` is that of `config`, and `index` is the tag's place there, if it has one.
fn edit(text: &str, config: &Config, index: Option<usize>, tag: &ListedTag) -> Result<String> {
    // The parser's own complaint would quote a line, which may hold a secret.
    let document = text.replace("\r\n", "\n").parse().ok();
    let mut document: DocumentMut = document.context("site.toml has just changed; try again")?;
    if index.is_none() {
        let table = Table::from_iter([("id", &*tag.id)]);
        match document
            .entry("tags")
            .or_insert_with(|| ArrayOfTables::new().into())
        {
            Item::Value(Value::Array(inline)) => inline.push(table.into_inline_table()),
            tags => (tags.as_array_of_tables_mut().context("`tags` is no list")?).push(table),
        }
    }
    let (root, place) = (document.as_table_mut(), index.unwrap_or(config.tags.len()));
    set_in_list(root, ("tags", place), "name", Some(&tag.name));
    set_in_list(root, ("tags", place), "group", tag.group.as_deref());
    // An alert that names the tag must go on watching it, and no other.
    for (place, rule) in config.alerts.iter().enumerate() {
        if rule
            .tag
            .as_deref()
            .is_some_and(|it| it != &*tag.id && it != tag.name)
            && config.tags_of(rule, |_| false) == Some(vec![tag.id.clone()])
        {
            set_in_list(root, ("alerts", place), "tag", Some(&tag.id));
        }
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
    fn a_group_keeps_its_spelling_and_an_alert_follows_its_renamed_tag() {
        let folder = tempfile::tempdir().unwrap();
        let before = "tags = [{ id = 7, name = 'Cart', group = 'Carts' }]
            alerts = [{ name = 'lost', when = 'missing', tag = 'Cart' }]";
        fs::write(folder.path().join(Site::CONFIG), before).unwrap();
        let group_after = |id, name, group| name_tag(folder.path(), id, name, group).unwrap().group;
        assert_eq!(group_after("8", None, Some("carts ")).unwrap(), "Carts");
        assert_eq!(group_after("7", Some("Van"), None).unwrap(), "Carts");
        assert_eq!(group_after("8", Some("Cart"), Some("")), None);
        let config = Site::open(folder.path()).unwrap().config;
        assert!(config.members("Carts").eq(&["7".into()]));
        assert_eq!(
            config.tags_of(&config.alerts[0], |_| false),
            Some(vec!["7".into()])
        );
    }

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
                name_tag(folder, id, Some(name), None).unwrap();
            }
            let config = Site::open(folder).unwrap().config;
            assert_eq!(config.tags.len(), 2);
            assert_eq!(config.tag_name("7"), Some("\"Van\""));
            assert_eq!(config.tag_name(&without_identity_keys(KEY)), Some("Ann"));
            let after = fs::read_to_string(&path).unwrap();
            assert!(after.contains("# Mine") && !after.contains(KEY), "{after}");
            assert_eq!(after.contains('\r'), before.contains('\r'));
            for (id, name) in [("8", "Ann"), ("8", " "), ("a\nb", "c")] {
                assert!(name_tag(folder, id, Some(name), None).is_err());
            }
            assert_eq!(fs::read_to_string(&path).unwrap(), after);
        }
    }
}
