//! Phones' identity resolving keys, which ESPresense uses as ids.
//!
//! Whoever has such a key can recognise the phone anywhere, for as long as the phone keeps it. So
//! wherever one enters, it gives way to an id from which it cannot be recovered.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use sha2::{Digest, Sha256};

/// `text` with each `irk:KEY` replaced by `phone:` and twelve digits of a hash of the key.
///
/// Histories and Home Assistant hold these ids, so the hash can never change. It needs no salt,
/// since a key is 128 random bits.
pub fn without_identity_keys(text: &str) -> Cow<'_, str> {
    // The second form takes in a key that is mistyped, cut short, in groups or in Base64.
    static KEY: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i-u)irk[:_=-]? ?([0-9a-f]{32,})|\birk: ?([0-9a-z+=/_:-]*[0-9a-z+=/])")
            .expect("it is fixed")
    });
    KEY.replace_all(text, |found: &Captures| {
        let key = found.get(1).or(found.get(2)).map_or("", |it| it.as_str());
        let key = key.replace([':', '-'], "");
        let hash = Sha256::digest(format!("plils identity key {}", key.to_ascii_lowercase()));
        let digits: String = hash[..6].iter().map(|it| format!("{it:02x}")).collect();
        format!("phone:{digits}")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEY: &str = "00112233445566778899aabbccddeeff";

    #[test]
    fn a_key_always_becomes_the_same_id_and_other_text_stays() {
        for written in [
            format!("irk:{KEY}"),
            format!("IRK:{}", KEY.to_uppercase()),
            format!("irk_{KEY}"),
            "irk:00112233-4455-6677-8899-aabbccddeeff".to_owned(),
            "irk: 00:11:22:33:44:55:66:77:88:99:aa:bb:cc:dd:ee:ff".to_owned(),
        ] {
            assert_eq!(without_identity_keys(&written), "phone:9ce1aebdc2e7");
        }
        let topic = format!("devices/irk:{}/hall", &KEY[1..]);
        assert!(!without_identity_keys(&topic).contains("aabb"));
        for base64 in [
            "irk:AbCdEfGh/JkLmNoPqRsTuV==",
            "irk:/BEiM0RVZneImaq7zN3u_w==",
        ] {
            assert_eq!(without_identity_keys(base64).len(), "phone:".len() + 12);
        }
        for plain in ["Dirk:phone", "irk", "phone:9ce1aebdc2e7", KEY] {
            assert_eq!(without_identity_keys(plain), plain);
        }
    }
}
