//! Sample lines of every kit, which the tests of each stage share.

mod lines;
mod logs;
mod ports;

use plils_engine::Anchor;

use super::*;

const LEC: &str = "DIST,3,AN0,1A01,0.00,0.00,2.00,1.73,AN1,1A02,4.00,0.00,2.00,3.32,AN2,0B03,-4.00,3.00,2.00,3.74,POS,1.01,0.99,1.04,88";
const LES: &str = "1A01[0.00,0.00,2.00]=1.73 1A02[4.00,0.00,2.00]=3.32 0B03[-4.00,3.00,2.00]=3.74 le_us=2810 est[1.01,0.99,1.04,88]";
const MC: &str = "mc 0f 000006c4 00000cf5 00000e9e 00000991 01a4 2b 0001d4c0 a0:0";
const FROM: &str = "from: 1A01\t Range: 1.73 m\t RX power: -61.20 dBm";
const AT: &str = "AT+RANGE=tid:3,timer:50120,timerSys:49870,mask:06,seq:42,range:(0,331,376,0,0,0,0,0),rssi:(0.00,-76.10,-78.30,0.00,0.00,0.00,0.00,0.00),ancid:(0,9,10,0,0,0,0,0)";
const NTF: &str = r#"SESSION_INFO_NTF: {session_handle=1, sequence_number=7, block_index=7, n_measurements=3 [mac_address=0x0001, status="SUCCESS", distance[cm]=173, RSSI[dBm]=-66.5]; [mac_address=0x0002, status="RX_TIMEOUT"]; [mac_address=0x000a, status="SUCCESS", distance[cm]=332]}"#;
const BLOCK: &str = r#"{"Block":7, "results":[{"Addr":"0x0001","Status":"Ok","D_cm":173,"LFoM":0},{"Addr":"0x0002","Status":"Err"}]}"#;
const SAMPLES: [(Kit, &str); 7] = [
    (Kit::Dwm3001, NTF),
    (Kit::Dwm3001, BLOCK),
    (Kit::Dwm1001, LEC),
    (Kit::Dwm1001, LES),
    (Kit::Trek1000, MC),
    (Kit::Arduino, FROM),
    (Kit::Mauwb, AT),
];

fn layout(names: &str) -> Layout {
    let anchor = |name: &str| Anchor::new(name, None);
    Layout::of_one_floor(names.split(' ').map(anchor).collect(), None)
}

fn replay(kit: Kit, log: &str) -> Replay {
    Replay::read(
        kit,
        &layout("0 1 2 3 9 10 a 1A01"),
        log.as_bytes(),
        "log",
        None,
    )
    .unwrap()
}
