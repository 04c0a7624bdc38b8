//! GitLab's code quality report.

use std::io::{self, Write};

use serde_json::{Value, json};

use super::printable;
use crate::audit::Audit;
use crate::rules::Level;

pub(crate) fn write(out: &mut dyn Write, audit: &Audit, prefix: &str) -> io::Result<()> {
    let issue = |rule: &str,
                 description: String,
                 fingerprint: &str,
                 severity: &str,
                 path: &str,
                 line: u32| {
        json!({
            "description": printable(&description),
            "check_name": rule,
            "fingerprint": fingerprint,
            "severity": severity,
            "location": {"path": format!("{prefix}{}", audit.repository.locate(path)), "lines": {"begin": line}},
        })
    };
    let mut issues: Vec<Value> = Vec::new();
    for (cluster, finding) in audit.findings() {
        let severity = match finding.level {
            Level::Error => "critical",
            Level::Warning => "minor",
            Level::Note => "info",
        };
        let (place, description) = (
            finding.place(),
            format!("{} {}", finding.message(cluster), finding.fix(cluster)),
        );
        issues.push(issue(
            &finding.rule.id,
            description,
            &finding.fingerprint,
            severity,
            &place.source.path,
            place.start().line,
        ));
    }
    // The format has no other way to say that a file was not read.
    for file in audit.unread.iter().filter(|file| file.needed) {
        let (description, id) = (
            format!("Not read: {}", file.reason),
            format!("unread:{}", audit.repository.locate(&file.path)),
        );
        issues.push(issue(
            "unread",
            description,
            &id,
            "major",
            &file.path,
            file.line.unwrap_or(1),
        ));
    }
    serde_json::to_writer_pretty(&mut *out, &issues)?;
    writeln!(out)
}
