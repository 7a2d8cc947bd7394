//! How the floor was used, from the API and from the command line.

use std::fs;

use super::yard::{self, DOCK, OPEN, Yard};
use crate::support::{fails, succeeds};

#[test]
fn the_figures_the_table_and_the_report_agree_and_keep_names_as_text() {
    let site = yard::site("");
    let mut yard = Yard::start(site.path());
    yard.drive("cart", OPEN, OPEN);
    yard.drive("cart", OPEN, DOCK);
    yard.drive("cart", DOCK, OPEN);
    let (reader, folder) = (&yard.reader, site.path());
    let usage = reader.shows("history/usage", "/tags/0/occupied_s", 125.0);
    let figure = |pointer: &str| usage.pointer(pointer).unwrap().as_f64().unwrap();
    assert!((figure("/tags/0/distance_m") - 24.0).abs() < 1.0, "{usage}");
    assert!((figure("/tags/0/moving_s") - 24.0).abs() <= 4.0, "{usage}");
    assert_eq!(
        figure("/zones/0/occupied_s"),
        reader.get("history/dwell")["dwell"][0]["time_s"]
    );

    let table = succeeds(
        folder,
        "history . usage --report usage.html --time-zone Asia/Tokyo",
    );
    assert_eq!(reader.ask("GET /api/v1/history/usage.csv", &[]).1, table);
    assert!(
        table.lines().count() == 4 && table.contains(",carts,'=Cart <b>\n"),
        "{table}"
    );
    let served = reader
        .ask("GET /api/v1/history/usage.html?time_zone=Asia/Tokyo", &[])
        .1;
    for report in [
        served,
        fs::read_to_string(folder.join("usage.html")).unwrap(),
    ] {
        assert!(
            ["JST", "=Cart &lt;b&gt;", "class=\"way\"", "class=\"cells\""]
                .iter()
                .all(|it| report.contains(it))
        );
        assert!(
            ["<b>", "<script", "src=", "href="]
                .iter()
                .all(|it| !report.contains(it))
        );
    }

    let empty_day = succeeds(folder, "history . usage --day 2026-03-01 --shift 22-6");
    assert_eq!(
        empty_day.lines().skip(1).collect::<Vec<_>>(),
        [",dock,0.0,0.0,0.0,0,0.0,0.0000,0,,"]
    );
    assert!(fails(folder, "history . usage --time-zone Mars").contains("no time zone `Mars`"));
    assert!(fails(folder, "history . usage --report site.toml").contains("is not a report"));
    assert_eq!(
        reader.ask("GET /api/v1/history/usage?from=1h&to=2h", &[]).0,
        400
    );
}
