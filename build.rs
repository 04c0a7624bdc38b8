//! Turns each file of `rules/` into one line of JSON, without its examples, for `src/rules/catalogue.rs` to load.
//!
//! This second form exists only for start-up time. With 138 rules, parsing their TOML as well took the scan of a
//! control plane from 18 ms to 28 ms of processor time, and a scan of one node is meant to keep up with ripgrep.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::{fs, io};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=rules");
    let mut lines = String::new();
    for folder in sorted_entries(Path::new("rules"))? {
        if !folder.is_dir() {
            continue;
        }
        for file in sorted_entries(&folder)? {
            if file.extension().is_some_and(|end| end == "toml") {
                lines += &json_line(&file)?;
            }
        }
    }
    let out = Path::new(&std::env::var("OUT_DIR")?).join("rules.jsonl");
    Ok(fs::write(out, lines)?)
}

/// The file's path below `rules/`, a tab, and its JSON.
fn json_line(file: &Path) -> Result<String, Box<dyn Error>> {
    let mut table: toml::Table = fs::read_to_string(file)?
        .parse()
        .map_err(|error| format!("{}: {error}", file.display()))?;
    table.remove("example");
    let path = file.strip_prefix("rules")?.display();
    Ok(format!("{path}\t{}\n", serde_json::to_string(&table)?))
}

fn sorted_entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder)? {
        paths.push(entry?.path());
    }
    paths.sort();
    Ok(paths)
}
