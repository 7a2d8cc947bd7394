use proptest::prelude::*;

use super::*;

const DOCK: &str = "[[zones]]\nname = 'dock'\ncorners = [[0, 0], [4, 0], [4, 3]]\n";

fn parse(text: &str) -> Result<Config, String> {
    Config::parse(Path::new("site.toml"), text).map_err(|error| format!("{error:#}"))
}

#[test]
fn an_alert_has_just_the_keys_of_its_condition() {
    for (keys, expected) in [
        (
            "when = 'in_zone'",
            "`alerts[0].zone`: `in_zone` needs this key",
        ),
        (
            "when = 'out_of_zone'\nzone = 'Dock'",
            "line 7, `alerts[0].zone`: there is no zone `Dock`",
        ),
        (
            "when = 'missing'\nzone = 'dock'",
            "`missing` does not take this key",
        ),
        (
            "when = 'battery_low'",
            "`alerts[0].below_v`: `battery_low` needs",
        ),
        ("when = 'battery_low'\nbelow_v = 2200", "from 0.1 to 100"),
        ("when = 'missing'\nfor_s = nan", "`alerts[0].for_s`"),
        ("when = 'missing'\ntag = 7\ngroup = 'a'", "not both"),
        ("when = 'gone'", "expected one of `in_zone`"),
    ] {
        let complaint = parse(&format!("{DOCK}[[alerts]]\nname = 'a'\n{keys}")).unwrap_err();
        assert!(complaint.contains(expected), "{complaint}");
    }
}

#[test]
fn a_group_needs_no_names_and_has_one_spelling() {
    const TAGS: &str = "tags = [{ id = 7, group = 'cages' }, { id = 8, group = 'cages' }]
        alerts = [{ name = 'lost', when = 'missing', group = 'cage' }]";
    let config = parse(TAGS).unwrap();
    assert_eq!(
        (config.members("cages").count(), config.tag_name("7")),
        (2, Some("7"))
    );
    assert!(config.idle_alerts(|_| true).into_iter().eq([
        "the alert `lost` watches no tag, since there is no group `cage`; the site has `cages`"
    ]));
    let complaint = parse(&TAGS.replacen("cages", "Cages", 1)).unwrap_err();
    assert!(complaint.contains("`tags[1].group`: another tag spells it `Cages`"));
}

#[test]
fn a_webhook_shows_none_of_its_secrets() {
    for (keys, is_valid) in [
        ("url = 'https://me:31415@host:8443/31415?key=31415'", true),
        (
            "url = 'https://host/a@31415'\nsecret = 'whsec_31415AA='",
            true,
        ),
        ("url = 'https://me:31415/9@host'", false),
        ("url = 'https://me:31415#9@host'", false),
        ("url = 'https://me:x31415'", false),
        ("url = 'host/31415'", false),
        ("url = 31415", false),
        ("url = 'http://host'\nsecret = 'my 31415'", false),
        (
            "url = 'http://host/31415'\n[[webhooks]]\nurl = 'http://host/31415'",
            false,
        ),
    ] {
        let outcome = parse(&format!("[[webhooks]]\n{keys}"));
        assert_eq!(outcome.is_ok(), is_valid, "{keys}");
        assert!(!format!("{outcome:?}").contains("31415"), "{outcome:?}");
    }
}

#[test]
fn mistakes_are_named_by_file_line_and_key() {
    let twice = DOCK.repeat(2);
    let crossed = DOCK.replace("[4, 3]", "[0, 3], [4, 3]");
    for (text, expected) in [
        ("\nname = “Hall”", "line 2: retype this line"),
        (
            "\n[presence]\nawy_after_s = 5",
            "line 3, `presence.awy_after_s`: unknown field",
        ),
        (
            "[radio]\nnetwrk = 5",
            "line 2, `radio.netwrk`: unknown field",
        ),
        (&twice, "line 5, `zones[1].name`: `dock` is given twice"),
        (
            &crossed,
            "line 3, `zones[0].corners`: the sides that start at corners 2 and 4 cross",
        ),
        (
            "tags = [{id = 7, name = 'a'},\n{id = '7', name = 'b'}]",
            "line 2, `tags[1].id`: `7` is",
        ),
        (
            "name = 'a'\r\nname = 'b'",
            "line 2, `name`: this key is given twice",
        ),
        (
            "[presence]\nstale_after_s = nan",
            "line 2, `presence.stale_after_s`: it must be",
        ),
        (
            "\n[presence]\nstale_after_s = 90",
            "line 2, `presence.away_after_s`: it must be",
        ),
        (
            "[[inputs]]\nbaud = 9600",
            "line 1, `inputs[0]`: an input has either",
        ),
        (
            "[[inputs]]\nforwarded = 'dock'",
            "line 2, `inputs[0].forwarded`: it needs an [mqtt]",
        ),
        (
            "floors = 2\nversion = 2",
            "line 2, `version`: format 2 is newer",
        ),
    ] {
        let complaint = parse(text).unwrap_err();
        assert!(
            complaint.starts_with(&format!("site.toml, {expected}")),
            "{complaint}"
        );
    }
}

#[test]
fn secrets_show_neither_in_errors_nor_in_debug_output() {
    for text in [
        "[mqtt]\nurl = 'mqtt://me:31415926@localhost'\npassword = '31415926'",
        "[mqtt]\nurl = 'mqtt://localhost'\npasword = '31415926'",
        "[mqtt]\nurl = 'mqtt://localhost'\npassword = 31415926",
        "[mqtt]\nurl = 'http://me:31415926@localhost'",
        "[mqtt]\nurl = 'mqtt://me:31415926/#@localhost'",
        "[http]\ntoken = '31415926",
        "[http]\ntoken = x31415926",
    ] {
        let shown = format!("{:?}", parse(text));
        assert!(!shown.contains("31415926"), "{shown}");
    }
}

#[test]
fn no_complaint_quotes_a_secret_that_was_put_in_the_wrong_place() {
    let keys = "mqtt http history presence plan radio inputs tags zones device version outline \
        http.listen history.enabled history.keep_days radio.channels radio.network mqtt.url \
        mqtt.fixes mqtt.home_assistant";
    let logins = ["'mqtt://me:31415926@host'", "'me:31415926@host'"];
    let others = [
        "'31415926, expected 31415926'",
        "['31415926']",
        "3141592600000",
    ];
    let mut texts = Vec::new();
    for key in keys.split_whitespace() {
        let values = logins.iter().chain(&others[..2]);
        texts.extend(values.map(|value| format!("{key} = {value}")));
    }
    texts.extend(["http", "mqtt"].map(|key| format!("{key} = {}", others[2])));
    for login in logins {
        let broker = "[mqtt]\nurl = 'mqtts://host'";
        texts.extend([
            format!("{broker}\n{login} = 1"),
            format!("{login} = 1\n{login} = 1"),
            format!("{broker}\nca_file = {login}"),
            format!("{broker}\ndiscovery_prefix = {login}"),
            format!("{broker}\n[[inputs]]\nport = {login}"),
            format!("{broker}\n[[inputs]]\nforwarded = {login}"),
        ]);
    }
    for text in texts {
        let shown = format!("{:?}", parse(&text));
        assert!(!shown.contains("31415926"), "{text}: {shown}");
    }
    let complaint = parse(&format!("mqtt = {}", logins[0])).unwrap_err();
    assert!(complaint.contains("the line [mqtt]"), "{complaint}");
}

#[test]
fn paths_are_not_taken_for_logins() {
    for path in [
        "/dev/serial/by-path/pci-0000:00:14.0-usb-0:1:1.0",
        "/home/me@works/site",
        r"C:\Users\me@works\ca.pem",
        "C:/Users/me@works/ca.pem",
    ] {
        assert!(!holds_login(path), "{path}");
    }
}

#[test]
fn an_id_goes_before_a_name_and_a_shared_name_is_refused() {
    let tags = "tags = [{id = 1, name = '2'}, {id = 2, name = 'b'}, {id = 3, name = 'b'}, \
        {id = 4, name = '9'}]";
    let config = parse(tags).unwrap();
    let id = |given, is_id| config.tag_id(given, || is_id).ok();
    assert_eq!(
        [
            id("2", false),
            id("b", false),
            id("9", false),
            id("9", true)
        ],
        [Some("2"), None, Some("4"), Some("9")]
    );
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_damaged_file_is_read_or_refused_with_its_line(at in 0..DOCK.len(), damage in "\\PC{0,4}") {
        if let Err(complaint) = parse(&format!("{}{damage}{}", &DOCK[..at], &DOCK[at + 1..])) {
            prop_assert!(complaint.starts_with("site.toml, line "), "{complaint}");
        }
    }
}
