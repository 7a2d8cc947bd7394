//! What one line is read as.

use super::*;

/// A line's tag and ranges, or else what kind of line it is.
fn parsed(kit: Kit, text: &str) -> String {
    let (tag, readings) = match kit.find(text).0 {
        Line::Round(round) | Line::Part { part: round, .. } => (round.tag, round.readings),
        Line::WrongBoard(_) => return "WrongBoard".to_owned(),
        other => return format!("{other:?}"),
    };
    let ranges = (readings.iter()).map(|&(id, range_m)| format!("{}={range_m}", kit.spell_id(id)));
    let tag = tag.map(|tag| format!("tag {tag}:"));
    tag.into_iter().chain(ranges).collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn assert_parses(kit: Kit, cases: &[(&str, &str)]) {
    for (text, expected) in cases {
        assert_eq!(parsed(kit, text), *expected, "{text}");
    }
}

#[test]
fn dwm1001_lines() {
    let three = "1A01=1.73 1A02=3.32 0B03=3.74";
    assert_parses(
        Kit::Dwm1001,
        &[
            (LEC, three),
            (LES, three),
            (&format!("dwm> {LEC}"), three),
            (&format!("dwm> le{LES}"), three),
            (&format!("{}{LEC}", &LEC[..40]), three),
            ("DIST,1,AN0,c404,0.00,0.00,0.00,2.44", "C404=2.44"),
            ("DIST,0", ""),
            ("C404[0.00,3.00,2.00]=2.43", "C404=2.43"),
            ("DIST,1,AN0,C404,0.00,0.00,0.00,2.4", "Broken"),
            (&LEC.replace("AN1,1A02", "AN1,1A02,4.00,AN1,1A02"), "Broken"),
            (&LES.replace("1A02", "1A01"), "Broken"),
            (&LES[1..], "Broken"),
            ("lePOS,1.02,0.98,1.03,86", "OwnPosition"),
            ("POS,0,5E21,1.01,0.99,1.04,88,x03", "WrongBoard"),
            ("POS,1,5E22,nan,nan,nan,0,x07", "WrongBoard"),
            ("0) 5E21[1.02,0.98,1.03,86,x04]", "WrongBoard"),
            ("[000012.340 INF] loc_data: 1", "Other"),
            ("dwm> lec", "Other"),
        ],
    );
}

#[test]
fn dwm3001_lines() {
    assert_parses(
        Kit::Dwm3001,
        &[
            (NTF, "0x0001=1.73 0x000a=3.32"),
            (BLOCK, "0x0001=1.73"),
            (
                r#" [mac_address=0x0001, status="SUCCESS", distance[cm]=17"#,
                "Broken",
            ),
            (&BLOCK[..60], "Broken"),
            ("DEVICE_ROLE: RESPONDER,", "WrongBoard"),
            (r#"SESSION_STATUS_NTF: {state="ACTIVE"}"#, "Other"),
        ],
    );
}

#[test]
fn trek1000_lines() {
    let eight = "mc 00 000003e8 ffffffff ffffffff ffffffff ffffffff ffffffff 000007d0 00000bb8 01ab 2d 0001d588 a12:0 1f40";
    assert_parses(
        Kit::Trek1000,
        &[
            (MC, "tag 0: 0=1.732 1=3.317 2=3.742 3=2.449"),
            (&MC.replace("mc 0f", "\0mc 05"), "tag 0: 0=1.732 2=3.742"),
            (
                "mc 0b 000006c9 ffffff38 00000000 00000996 01a7 2c 0 t1:0 ",
                "tag 1: 0=1.737 1=-0.2 3=2.454",
            ),
            (
                "mc 00 000006c4 00000cf5 ffffffff 00000991 01ab 2d 0001d588 t0:0 1f40",
                "tag 0: 0=1.732 1=3.317 3=2.449",
            ),
            (
                &format!("{} 1f40", MC.replace("0f", "00")),
                "tag 0: 0=1.732 1=3.317 2=3.742 3=2.449",
            ),
            (
                &format!("{} 0001 0002 0003", MC.replace("0f", "01")),
                "tag 0: 0=1.732",
            ),
            (eight, "tag 12: 0=1 6=2 7=3"),
            (&MC.replace("mc", "mr"), "Copy"),
            (
                "ma 0e 00000000 00000fa0 00001388 00000bb8 01aa 09 0001d560 a0:0",
                "Spans([([0, 1], 4.0), ([0, 2], 5.0), ([1, 2], 3.0)])",
            ),
            (&MC.replace("00000cf5", "0000cf5"), "Broken"),
            (&MC.replace("00000cf5 ", ""), "Broken"),
            ("T:101500000:RR:1:2:3012:3000:7:40", "tag 1: 2=3.012"),
            ("T:101500000:RR:1:2:30", "Broken"),
            ("me 0001 0002", "Other"),
            ("$RANGE_ERROR,3", "Other"),
        ],
    );
}

#[test]
fn arduino_lines() {
    assert_parses(
        Kit::Arduino,
        &[
            (FROM, "1A01=1.73"),
            (&FROM.replace("1A01", "0x1A01"), "1A01=1.73"),
            ("1781,3.00", "1781=3"),
            ("12.50,0x82, -0.27,-70.25", "82=-0.27"),
            (
                "from: 82\t Range: -0.27 m\t RX power: -58.10 dBm",
                "82=-0.27",
            ),
            (
                r#"{"links":[{"A":"1781","R":"1.7"},{"A":"82","R":"0.0"}]}"#,
                "1781=1.7",
            ),
            (r#"{"links":[{"A":"1781","R":"1."#, "Broken"),
            ("from: 82\t Range: nan m\t RX power: ovf dBm", "Broken"),
            (
                "Range: 1.73 m\t RX power: -61.20 dBm\t Sampling: 9.8 Hz",
                "WrongBoard",
            ),
            ("ranging init; 1 device added ! ->  short:1781", "Other"),
            ("delete inactive device: 1783", "Other"),
        ],
    );
}

#[test]
fn mauwb_lines() {
    assert_parses(
        Kit::Mauwb,
        &[
            (AT, "tag 3: 9=3.31 10=3.76"),
            (
                "AT+RANGE=tid:0,mask:0d,seq:41,range:(173,332,0,245,0,0,0,0),rssi:(-71.20,-76.45,-78.02,-74.90,0.00,0.00,0.00,0.00)",
                "tag 0: 0=1.73 3=2.45",
            ),
            (
                "AT+RANGE=tid:0,mask:0B,seq:43,range:(174,330,0,246,0,0,0,0),ancid:(5,0,-1,3,-1,-1,-1,-1)",
                "tag 0: 5=1.74 0=3.3 3=2.46",
            ),
            (
                r#"{"id":7,"range":[173,0,374,0,0,0,0,0]}"#,
                "tag 7: 0=1.73 2=3.74",
            ),
            (
                "AT+RANGE=tid:0,mask:0B,seq:0,range:(300,551,0,376),ancid:(4,5,6,7)",
                "tag 0: 4=3 5=5.51 7=3.76",
            ),
            (&AT[..AT.len() - 3], "Broken"),
            (&AT.replace("331,", ""), "Broken"),
            ("OK", "Other"),
        ],
    );
}

#[test]
fn a_line_cut_short_never_gives_a_wrong_range() {
    // A MaUWB line that ends exactly after a list cannot be told from an older version's.
    for (kit, text) in SAMPLES {
        let whole = parsed(kit, text);
        for cut in (1..text.len()).map(|length| &text[..length]) {
            let part = parsed(kit, cut);
            let is_right = part
                .split(' ')
                .all(|it| whole.split(' ').any(|word| word == it));
            assert!(
                !part.contains('=') || is_right || cut.ends_with(')'),
                "{cut}"
            );
        }
    }
}
