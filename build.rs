//! Turns `rules/` into one line of JSON for each file, without the examples. Parsing the TOML at each start would
//! take longer than scanning a node.

use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};

fn sorted(folder: &Path) -> Result<Vec<PathBuf>, Box<dyn Error>> {
    let mut paths = fs::read_dir(folder)?
        .map(|entry| Ok(entry?.path()))
        .collect::<Result<Vec<_>, std::io::Error>>()?;
    paths.sort();
    Ok(paths)
}

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=rules");
    let mut lines = String::new();
    for folder in sorted(Path::new("rules"))?
        .into_iter()
        .filter(|path| path.is_dir())
    {
        for file in sorted(&folder)?
            .into_iter()
            .filter(|path| path.extension().is_some_and(|end| end == "toml"))
        {
            let mut table: toml::Table = fs::read_to_string(&file)?
                .parse()
                .map_err(|error| format!("{}: {error}", file.display()))?;
            table.remove("example");
            lines += &format!(
                "{}\t{}\n",
                file.strip_prefix("rules")?.display(),
                serde_json::to_string(&table)?
            );
        }
    }
    Ok(fs::write(
        Path::new(&std::env::var("OUT_DIR")?).join("rules.jsonl"),
        lines,
    )?)
}
