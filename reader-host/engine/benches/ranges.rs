//! `robust`'s rounds for each second of CPU time, beside SciPy's `least_squares` on the same rounds.
//!
//! `cargo bench -p plils-engine --bench ranges` reads every site under `$PLILS_DATA/ranges`, and
//! runs `ranges.py` with `$PYTHON`, which needs NumPy and SciPy.

use std::error::Error;
use std::hint::black_box;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use cpu_time::ThreadTime;
use plils_engine::{
    Anchor, Filtering, Layout, Method, Model, Observation, Point, Range, Readings, Sample,
    Training, Variant,
};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const LEAST_CPU_S: f64 = 1.0;

fn main() -> Result<()> {
    let here = Path::new(env!("CARGO_MANIFEST_DIR"));
    let data = env::var_os("PLILS_DATA").unwrap_or("../shared/data".into());
    let data = here.join("../..").join(data).join("ranges");
    let sites = fs::read_dir(&data).map_err(|error| format!("{}: {error}", data.display()))?;
    let mut sites: Vec<_> = sites.flatten().map(|entry| entry.path()).collect();
    sites.retain(|site| site.join("anchors.csv").exists());
    sites.sort();
    println!("| Site | Anchors | SciPy | `robust`, each round alone | `robust`, filtered |");
    println!("|{}", " --- |".repeat(5));
    for site in sites {
        let layout = read_layout(&site.join("anchors.csv"))?;
        let survey = read_samples(&site.join("survey.csv"), &layout)?;
        let mut test = read_samples(&site.join("test.csv"), &layout)?;
        test.retain(|sample| sample.observation.readings.anchors_heard().count() >= 3);
        let training = Training::new(&layout, &survey);
        let model = plils_engine::train(Method::Robust, &Variant::default(), training)?.model;
        let peer = scipy_rate(&here.join("benches/ranges.py"), &site)?;
        let name = site.file_name().unwrap_or_default().display();
        print!("| {name} | {} | {peer:.0} |", layout.anchors.len());
        for filtering in [Filtering::Off, Filtering::On] {
            let rate = own_rate(&model, filtering, &test);
            print!(" {rate:.0} ({:.0}×) |", rate / peer);
        }
        println!();
    }
    Ok(())
}

fn own_rate(model: &Model, filtering: Filtering, test: &[Sample]) -> f64 {
    let (started, mut rounds) = (ThreadTime::now(), 0);
    while started.elapsed().as_secs_f64() < LEAST_CPU_S {
        let mut locator = model.locator(filtering);
        for sample in test {
            _ = black_box(locator.locate(&sample.observation));
        }
        rounds += test.len();
    }
    rounds as f64 / started.elapsed().as_secs_f64()
}

fn scipy_rate(script: &Path, site: &Path) -> Result<f64> {
    let python = env::var_os("PYTHON").unwrap_or("python3".into());
    let mut command = Command::new(python);
    // Idle BLAS threads would count towards its CPU time.
    command.env("OPENBLAS_NUM_THREADS", "1");
    let output = command.args([script, site]).output()?;
    if !output.status.success() {
        return Err(String::from_utf8_lossy(&output.stderr).into());
    }
    Ok(String::from_utf8(output.stdout)?.trim().parse()?)
}

fn read_layout(path: &Path) -> Result<Layout> {
    let mut layout = Layout::default();
    for row in csv::Reader::from_path(path)?.deserialize() {
        let (name, x_m, y_m, z_m): (String, _, _, _) = row?;
        let position = Some(Point::new(x_m, y_m));
        layout.anchors.push(Anchor {
            z_m,
            ..Anchor::new(name, position)
        });
    }
    Ok(layout)
}

fn read_samples(path: &Path, layout: &Layout) -> Result<Vec<Sample>> {
    type Row = (f64, String, f64, f64, Option<f64>, String, f64);
    let mut reader = csv::Reader::from_path(path)?;
    let rows = reader.deserialize().collect::<csv::Result<Vec<Row>>>()?;
    let range = |(.., name, range_m): &Row| {
        let (anchor, _) = layout.iter().find(|(_, anchor)| *anchor.name == **name)?;
        let range_m = *range_m;
        Some(Range { anchor, range_m })
    };
    let sample = |round: &[Row]| {
        let (time_s, ref tag, x_m, y_m, z_m, ..) = round[0];
        let observation = Observation {
            tag: tag.as_str().into(),
            time_s: Some(time_s),
            readings: Readings::Ranges(round.iter().filter_map(range).collect()),
        };
        Sample {
            z_m,
            ..Sample::new(observation, Point::new(x_m, y_m))
        }
    };
    let rounds = rows.chunk_by(|a, b| a.0 == b.0 && a.1 == b.1);
    Ok(rounds.map(sample).collect())
}
