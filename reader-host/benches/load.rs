//! `plils run` under load, from serial byte to stream: `cargo bench --bench load`. Linux only.
//!
//! The peer is a thread that only copies the same bytes from a pseudo-terminal to a socket, which
//! shows how much of the delay is this machine's.

#[cfg(target_os = "linux")]
#[path = "../../tests/system/service/rig/mod.rs"]
#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
mod rig;

fn main() {
    #[cfg(target_os = "linux")]
    {
        linux::thousand_tags();
        linux::passing_tags();
        linux::busy_day();
    }
}

#[cfg(target_os = "linux")]
mod linux {
    use std::f64::consts::TAU;
    use std::fs::{self, File};
    use std::io::{self, Read, Write};
    use std::net::{TcpListener, TcpStream};
    use std::path::Path;
    use std::sync::mpsc;
    use std::thread;
    use std::time::{Duration, Instant};

    use plils::ingest::time::Utc;
    use plils::tracking::history::History;
    use plils_engine::quantile;
    use plils_protocol::link::Activity;
    use plils_sim::{Conditions, Route, Window};
    use rand::RngExt;

    use crate::rig::receiver::status_bytes;
    use crate::rig::{self, Pty, ROOM, Reader, frame_bytes};

    const TAGS: u16 = 1000;
    const SECONDS: u16 = 60;
    const WALKS: u64 = 50;
    /// /proc counts in these on every Linux.
    const TICKS_PER_S: f64 = 100.0;

    /// For each of several tags that walk without pause, a window a second.
    fn walks() -> Vec<Vec<Window>> {
        let walk = |seed| {
            let mut rng = ROOM.rng(seed);
            let route = Route::wander(ROOM.scenario().size_m, 0.8, &mut rng);
            let window = |second: u16| {
                ROOM.moving_window(&route, second.into(), &Conditions::default(), &mut rng)
            };
            (0..SECONDS).map(window).collect()
        };
        (0..WALKS).map(walk).collect()
    }

    fn start(site: &Path) -> (Pty, Reader) {
        let mut port = Pty::plug_in(&site.join("port"));
        let reader = Reader::start(site, "--port port");
        port.device
            .write_all(&status_bytes(Activity::InStep))
            .unwrap();
        reader.shows("health", "/inputs/0/state", "working");
        (port, reader)
    }

    fn process_file(reader: &Reader, name: &str) -> String {
        fs::read_to_string(format!("/proc/{}/{name}", reader.process.child.id())).unwrap()
    }

    fn cpu_s(reader: &Reader) -> f64 {
        let user_and_system = |stat: &str| {
            stat.split(' ')
                .skip(13)
                .take(2)
                .map(|ticks| ticks.parse::<f64>().unwrap())
                .sum::<f64>()
        };
        user_and_system(&process_file(reader, "stat")) / TICKS_PER_S
    }

    fn peak_mb(reader: &Reader) -> f64 {
        let status = process_file(reader, "status");
        let kb = status
            .split_once("VmHWM:")
            .unwrap()
            .1
            .split_whitespace()
            .next()
            .unwrap();
        kb.parse::<f64>().unwrap() * 1.024 / 1000.0
    }

    /// Sends a frame every millisecond, and gives the delay of each until `arrivals` has it.
    fn delays_ms(port: &mut File, frames: &[Vec<u8>], arrivals: impl Iterator + Send) -> Vec<f64> {
        let (sent, departures) = mpsc::channel::<Instant>();
        thread::scope(|scope| {
            let timing = scope.spawn(|| {
                let delay_ms =
                    |(_, departure): (_, Instant)| departure.elapsed().as_secs_f64() * 1000.0;
                arrivals
                    .take(frames.len())
                    .zip(departures)
                    .map(delay_ms)
                    .collect()
            });
            let started = Instant::now();
            for (number, frame) in (0..).zip(frames) {
                thread::sleep(Duration::from_millis(number).saturating_sub(started.elapsed()));
                sent.send(Instant::now()).unwrap();
                port.write_all(frame).unwrap();
            }
            timing.join().unwrap()
        })
    }

    fn summary(mut delays_ms: Vec<f64>) -> String {
        let [median, p99] = [0.5, 0.99].map(|share| quantile(&mut delays_ms, share).unwrap());
        format!(
            "{} frames, median {median:.2} ms, p99 {p99:.2} ms",
            delays_ms.len()
        )
    }

    fn bare_relay(folder: &Path, frames: &[Vec<u8>]) -> Vec<f64> {
        let mut port = Pty::plug_in(&folder.join("bare"));
        let mut source = serialport::new(folder.join("bare").to_string_lossy(), 115_200)
            .timeout(Duration::from_secs(9))
            .open()
            .unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mut sink = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        sink.set_nodelay(true).unwrap();
        thread::spawn(move || io::copy(&mut source, &mut sink));
        let mut client = listener.accept().unwrap().0;
        let arrivals = frames
            .iter()
            .map(|frame| client.read_exact(&mut vec![0; frame.len()]).unwrap());
        delays_ms(&mut port.device, frames, arrivals)
    }

    /// Stores the last day of 100 tags at 1 Hz. Each drives a round in two minutes of every three,
    /// and visits a zone on each round.
    fn store_a_day(path: &Path) {
        History::create(path).unwrap();
        let mut db = rusqlite::Connection::open(path).unwrap();
        let start_ms = Utc::now().unix_ms - 86_400_000;
        let db = db.transaction().unwrap();
        let fill = format!(
            "INSERT INTO tags (id, name, time_ms, x_mm, y_mm, radius_mm, input, period_ms)
             VALUES (?1, 'stored-' || ?1, {start_ms} + 86400000, 0, 0, 700, 'port', 1000)"
        );
        (0..100).for_each(|tag| _ = db.execute(&fill, [tag]).unwrap());
        let mut fix = db
            .prepare("INSERT INTO fixes VALUES (?, 0, ?, ?, ?, 700, 0, 0)")
            .unwrap();
        let mut visit = db
            .prepare("INSERT INTO visits VALUES ('stored-' || ?1, 'west', ?2, ?2 + 90000)")
            .unwrap();
        let mut rng = ROOM.rng(0);
        for (second, tag) in
            (0..86_400_i64).flat_map(|second| (0..100).map(move |tag| (second, tag)))
        {
            let (time_ms, phase_s) = (
                start_ms + 1000 * second + 10 * tag,
                (second + 7 * tag) % 180,
            );
            let (sin, cos) = (phase_s.min(120) as f64 / 120.0 * 6.0 * TAU).sin_cos();
            let [x_mm, y_mm] = [3.0 + 2.5 * cos, 2.0 + 1.5 * sin]
                .map(|it| (1000.0 * it) as i64 + rng.random_range(-80..80));
            fix.execute([time_ms, tag, x_mm, y_mm]).unwrap();
            if phase_s == 0 {
                visit.execute([tag, time_ms]).unwrap();
            }
        }
        drop((fix, visit));
        db.commit().unwrap();
    }

    /// The peer is SQLite, adding up the same columns with no work on them.
    pub fn busy_day() {
        let (site, walks) = (rig::site(""), walks());
        let path = site.path().join("history.sqlite");
        store_a_day(&path);
        let started = Instant::now();
        let sum = "SELECT sum(time_ms % 7 + tag + x_mm + y_mm + radius_mm + floor) FROM fixes";
        let db = rusqlite::Connection::open(&path).unwrap();
        db.query_one(sum, [], |row| row.get::<_, i64>(0)).unwrap();
        println!(
            "a day of 100 tags at 1 Hz\n  bare SQLite: {:.2} s",
            started.elapsed().as_secs_f64()
        );
        drop(db);

        let (mut port, reader) = start(site.path());
        let ask = || {
            let started = Instant::now();
            assert_eq!(reader.ask("GET /api/v1/history/usage?from=2d", &[]).0, 200);
            started.elapsed().as_secs_f64()
        };
        let mut times_s = Vec::from_iter((0..5).map(|_| ask()));
        println!(
            "  usage:       {:.2} s, {:.0} MB",
            quantile(&mut times_s, 0.5).unwrap(),
            peak_mb(&reader)
        );

        let frame = |second: u16, tag: u16| {
            frame_bytes(
                tag,
                second,
                &walks[usize::from(tag) % walks.len()][usize::from(second)],
            )
        };
        let frames = Vec::from_iter(
            (0..15).flat_map(|second| (1..=TAGS).map(move |tag| frame(second, tag))),
        );
        let fixes = reader.stream("", &[]).filter(|(kind, _)| kind == "fix");
        thread::scope(|scope| {
            let live = scope.spawn(|| delays_ms(&mut port.device, &frames, fixes));
            while !live.is_finished() {
                ask();
            }
            println!("  meanwhile:   {}", summary(live.join().unwrap()));
        });
    }

    pub fn thousand_tags() {
        let (site, walks) = (rig::site(""), walks());
        let frame = |second: u16, tag: u16| {
            frame_bytes(
                tag,
                second,
                &walks[usize::from(tag) % walks.len()][usize::from(second)],
            )
        };
        let frames: Vec<_> = (0..SECONDS)
            .flat_map(|second| (1..=TAGS).map(move |tag| frame(second, tag)))
            .collect();
        let (mut port, reader) = start(site.path());
        let (_never_read, stream) = (reader.stream("", &[]), reader.stream("", &[]));
        let (started, cpu_before_s) = (Instant::now(), cpu_s(&reader));
        let delays = delays_ms(
            &mut port.device,
            &frames,
            stream.filter(|(kind, _)| kind == "fix"),
        );
        let cores = (cpu_s(&reader) - cpu_before_s) / started.elapsed().as_secs_f64();
        let health = reader.get("health");
        println!(
            "{TAGS} walking tags at 1 Hz for {SECONDS} s, {}, history {}",
            health["model"], health["history"]
        );
        println!(
            "  plils run:  {}; {cores:.2} cores, {:.0} MB",
            summary(delays),
            peak_mb(&reader)
        );
        println!(
            "  bare relay: {}",
            summary(bare_relay(site.path(), &frames[..frames.len() / 4]))
        );
    }

    /// Tag ids have 16 bits, so the last of these come round again, long after they were forgotten.
    pub fn passing_tags() {
        let (site, walks) = (rig::site(""), walks());
        let (mut port, reader) = start(site.path());
        let _never_read = reader.stream("", &[]);
        println!("Tags that report once and leave, with a stream client that never reads");
        for passed in 1..=200_000_u32 {
            let window = &walks[passed as usize % walks.len()][0];
            port.device
                .write_all(&frame_bytes(passed as u16, (passed / 1000) as u16, window))
                .unwrap();
            if passed % 25_000 == 0 {
                let tags = reader.shows("health", "/fixes", passed)["tags"]
                    .as_array()
                    .unwrap()
                    .len();
                println!(
                    "  after {passed:>6}: peak {:.0} MB, {tags} tags held",
                    peak_mb(&reader)
                );
                // The reader refuses more than 50,000 frames in three seconds.
                thread::sleep(Duration::from_secs(2));
            }
        }
    }
}
