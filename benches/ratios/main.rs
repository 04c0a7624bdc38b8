//! `cargo bench`: kdoctor's time and memory as ratios to ripgrep, to serde_yaml and to itself, all from one run.
//!
//! It needs `rg` and GNU `time`. The two sides of a ratio take turns, and the median of each counts.

#![allow(clippy::print_stdout)]

mod inputs;
mod repository;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;
type Words = Vec<OsString>;

const MIB: f64 = 1024.0 * 1024.0;

fn kdoctor(arguments: &[&str], path: &Path) -> Words {
    let mut words: Words = vec![env!("CARGO_BIN_EXE_kdoctor").into()];
    words.extend(arguments.iter().map(Into::into));
    words.push(path.into());
    words
}

fn scan(path: &Path) -> Words {
    kdoctor(&["scan", "--format", "json"], path)
}

/// A scan with the configuration that lies in the folder.
fn configured_scan(folder: &Path) -> Words {
    let mut words = scan(folder);
    words.extend(["--config".into(), folder.join("kdoctor.toml").into()]);
    words
}

fn search(path: &Path) -> Words {
    ["rg", "-uun", r"[0-9]{1,3}(\.[0-9]{1,3}){3}"]
        .map(Into::into)
        .into_iter()
        .chain([path.into()])
        .collect()
}

/// The output goes to a file, since ripgrep stops at the first match when it goes to `/dev/null`.
fn seconds(words: &Words, scratch: &Path) -> Result<f64> {
    let output = std::fs::File::create(scratch.join("output"))?;
    let start = Instant::now();
    let status = Command::new(&words[0])
        .args(&words[1..])
        .stdin(Stdio::null())
        .stdout(output)
        .status();
    match status
        .map_err(|error| format!("cannot run {:?}: {error}", words[0]))?
        .code()
    {
        Some(0 | 1) => Ok(start.elapsed().as_secs_f64()),
        other => Err(format!("{words:?} ended with {other:?}").into()),
    }
}

fn medians(sides: [&Words; 2], runs: usize, scratch: &Path) -> Result<[f64; 2]> {
    let mut times = [Vec::new(), Vec::new()];
    for run in 0..=runs {
        for (words, times) in sides.iter().zip(&mut times) {
            let time = seconds(words, scratch)?;
            times.extend((run > 0).then_some(time));
        }
    }
    Ok(times.map(|mut times| {
        times.sort_by(f64::total_cmp);
        times[times.len() / 2]
    }))
}

fn peak_mib(words: &Words, scratch: &Path) -> Result<f64> {
    let report = scratch.join("memory");
    let timed = [
        "time".into(),
        "-q".into(),
        "-f%M".into(),
        "-o".into(),
        report.clone().into(),
    ]
    .into_iter()
    .chain(words.clone());
    seconds(&timed.collect(), scratch)?;
    Ok(std::fs::read_to_string(report)?.trim().parse::<f64>()? / 1024.0)
}

fn row(what: &str, [ours, theirs]: [f64; 2], unit: &str, limit: f64) {
    let verdict = if ours / theirs <= limit {
        "holds"
    } else {
        "MISSED"
    };
    println!(
        "| {what} | {ours:.4} / {theirs:.4} {unit} | {:.2} | {limit} | {verdict} |",
        ours / theirs
    );
}

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    if let [flag, file] = &arguments[..]
        && flag == "--parse"
    {
        std::mem::forget(serde_yaml::from_str::<serde_yaml::Value>(
            &std::fs::read_to_string(file)?,
        )?);
        return Ok(());
    }
    let scratch = &PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("ratios");
    std::fs::create_dir_all(scratch)?;
    // Inputs are kept between runs. One that was cut short has not been given its name yet.
    let make = |name: &str, size, write: fn(&Path, usize) -> Result<()>| -> Result<PathBuf> {
        let (path, partial) = (
            scratch.join(name),
            scratch.join("partial").with_extension(name),
        );
        if !path.exists() {
            write(&partial, size)?;
            std::fs::rename(partial, &path)?;
        }
        Ok(path)
    };
    println!("| Work | Measured | Ratio | At most | |\n|---|---|---|---|---|");

    let stock = inputs::sample("stock");
    row(
        "One control plane: time / ripgrep's",
        medians([&scan(&stock), &search(&stock)], 200, scratch)?,
        "s",
        2.0,
    );
    row(
        "One control plane: memory / 20 MiB",
        [peak_mib(&scan(&stock), scratch)?, 20.0],
        "MiB",
        1.0,
    );

    let fleet = make("workers-5000", 5000, inputs::workers)?;
    row(
        "5,000 nodes of one cluster: time / ripgrep's",
        medians([&scan(&fleet), &search(&fleet)], 7, scratch)?,
        "s",
        2.0,
    );
    let heavy = make("control-planes-1000", 1000, inputs::control_planes)?;
    row(
        "1,000 control planes with exports: time / ripgrep's",
        medians([&scan(&heavy), &search(&heavy)], 5, scratch)?,
        "s",
        4.0,
    );

    let repository = make("repository-2000", 2000, repository::write)?;
    row(
        "A repository of 2,000 files: time / ripgrep's",
        medians([&scan(&repository), &search(&repository)], 50, scratch)?,
        "s",
        3.0,
    );

    let export = make("export-100.yaml", 100_000_000, inputs::export)?;
    let dense = make("dense-100.yaml", 100_000_000, inputs::dense_export)?;
    for (what, file) in [
        ("100 MB export", &export),
        ("100 MB export, an address in each object", &dense),
    ] {
        let parse = vec![
            std::env::current_exe()?.into(),
            "--parse".into(),
            file.into(),
        ];
        row(
            &format!("{what}: time / serde_yaml's parsing"),
            medians([&scan(file), &parse], 3, scratch)?,
            "s",
            0.5,
        );
        row(
            &format!("{what}: memory / file size"),
            [
                peak_mib(&scan(file), scratch)?,
                file.metadata()?.len() as f64 / MIB,
            ],
            "MiB",
            2.0,
        );
    }

    let huge = make("export-228.yaml", 228_000_000, inputs::export)?;
    let (sarif, json) = (kdoctor(&["scan", "--format", "sarif"], &huge), scan(&huge));
    row(
        "228 MB export: SARIF's time / JSON's",
        medians([&sarif, &json], 5, scratch)?,
        "s",
        1.2,
    );
    row(
        "228 MB export: SARIF's memory / JSON's",
        [peak_mib(&sarif, scratch)?, peak_mib(&json, scratch)?],
        "MiB",
        1.2,
    );

    let archives = make("archives-400", 400_000_000, inputs::archives)?;
    row(
        "Five archives of 400 MB: memory / 200 MiB",
        [peak_mib(&scan(&archives), scratch)?, 200.0],
        "MiB",
        1.0,
    );

    let sarif = |path: PathBuf| kdoctor(&["scan", "--format", "sarif"], &path);
    let pairs = [
        (
            "clusters and shared files",
            scan(&make(
                "clusters-500",
                500,
                repository::clusters_and_shared_files,
            )?),
            scan(&make(
                "clusters-50",
                50,
                repository::clusters_and_shared_files,
            )?),
        ),
        (
            "lines of one address in a plan",
            kdoctor(
                &["plan"],
                &make("lines-20000", 20_000, inputs::lines_of_one_address)?,
            ),
            kdoctor(
                &["plan"],
                &make("lines-2000", 2000, inputs::lines_of_one_address)?,
            ),
        ),
        (
            "addresses on one line in SARIF",
            sarif(make(
                "line-20000.json",
                20_000,
                inputs::addresses_on_one_line,
            )?),
            sarif(make("line-2000.json", 2000, inputs::addresses_on_one_line)?),
        ),
        (
            "nodes",
            scan(&fleet),
            scan(&make("workers-500", 500, inputs::workers)?),
        ),
        (
            "objects",
            scan(&export),
            scan(&make("export-10.yaml", 10_000_000, inputs::export)?),
        ),
        (
            "findings",
            scan(&make("findings-100000.yaml", 100_000, inputs::findings)?),
            scan(&make("findings-10000.yaml", 10_000, inputs::findings)?),
        ),
        (
            "ignores and findings",
            configured_scan(&make("ignores-10000", 10_000, inputs::ignored_findings)?),
            configured_scan(&make("ignores-1000", 1000, inputs::ignored_findings)?),
        ),
        (
            "moved workers in a plan",
            kdoctor(&["plan"], &make("moved-2000", 2000, inputs::moved_workers)?),
            kdoctor(&["plan"], &make("moved-200", 200, inputs::moved_workers)?),
        ),
    ];
    for (what, large, small) in pairs {
        row(
            &format!("Ten times the {what}: time"),
            medians([&large, &small], 7, scratch)?,
            "s",
            12.0,
        );
        row(
            &format!("Ten times the {what}: memory"),
            [peak_mib(&large, scratch)?, peak_mib(&small, scratch)?],
            "MiB",
            12.0,
        );
    }
    Ok(())
}
