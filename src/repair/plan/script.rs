//! A turn as a script that runs when it is copied alone to its node. It holds no repair of its own, only the turn and
//! the kdoctor that wrote it.

use std::io::{self, Write};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flate2::Compression;
use flate2::write::GzEncoder;

use super::stage::Stage;
use super::turn::Turn;
use crate::quote::file_name;

const TEMPLATE: &str = include_str!("script.sh");

/// These make a line of 76 characters.
const BYTES_IN_A_LINE: usize = 57;

pub(crate) struct Script<'a> {
    /// `NN-NODE.sh`, with as many digits as keep the scripts in name order.
    pub(crate) name: String,
    turn: &'a Turn,
    stage: &'a Stage,
}

impl<'a> Script<'a> {
    pub(super) fn new(turn: &'a Turn, stage: &'a Stage, total: usize) -> Self {
        let width = total.to_string().len().max(2);
        let name = format!(
            "{:0width$}-{}.sh",
            turn.position.number,
            file_name(&stage.site.name)
        );
        Self { name, turn, stage }
    }

    /// A program as the text that [`Self::text`] takes.
    pub(crate) fn pack(program: &[u8]) -> io::Result<String> {
        let mut packer = GzEncoder::new(Vec::new(), Compression::fast());
        packer.write_all(program)?;
        let packed = packer.finish()?;
        let lines: Vec<String> = packed
            .chunks(BYTES_IN_A_LINE)
            .map(|line| STANDARD.encode(line))
            .collect();
        Ok(lines.join("\n"))
    }

    /// Text from scanned files is only in the plan, where JSON keeps it off the start of a line and the shell reads
    /// none of it.
    pub(crate) fn text(&self, packed_program: &str) -> io::Result<String> {
        let mut text = String::new();
        for line in TEMPLATE.lines() {
            match line {
                "# @SUMMARY@" => text.push_str(&self.summary()),
                "@PLAN@" => text.push_str(&serde_json::to_string_pretty(self.turn)?),
                "@PROGRAM@" => text.push_str(packed_program),
                _ => text.push_str(line),
            }
            text.push('\n');
        }
        Ok(text)
    }

    fn summary(&self) -> String {
        let mut summary = format!(
            "# Written by kdoctor plan. Run it as root on {}, after the scripts with lower numbers. Its steps:",
            file_name(&self.stage.site.name)
        );
        for step in &self.stage.steps {
            summary.push_str(&format!("\n#   {}", step.title));
        }
        summary
    }
}
