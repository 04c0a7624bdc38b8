//! GitLab's code quality report, which a merge request shows beside the lines that it changes.
//!
//! The format is a flat list of issues. It has no other way to say that a file was not read, so that is an issue too.

use std::io::{self, Write};

use serde_json::{Value, json};

use super::page::printable;
use crate::audit::Audit;
use crate::rules::Level;

struct GitlabIssue<'a> {
    check_name: &'a str,
    description: String,
    /// GitLab follows an issue from one pipeline to the next by this.
    fingerprint: String,
    severity: &'a str,
    path: String,
    line: u32,
}

impl GitlabIssue<'_> {
    fn to_json(&self) -> Value {
        json!({
            "description": printable(&self.description),
            "check_name": self.check_name,
            "fingerprint": self.fingerprint,
            "severity": self.severity,
            "location": {"path": self.path, "lines": {"begin": self.line}},
        })
    }
}

/// `prefix` is put before every path.
pub(crate) fn write(out: &mut dyn Write, audit: &Audit, prefix: &str) -> io::Result<()> {
    let mut issues = Vec::new();
    for (cluster, finding) in audit.findings() {
        let place = finding.place();
        let issue = GitlabIssue {
            check_name: &finding.rule.id,
            description: format!("{} {}", finding.message(cluster), finding.fix(cluster)),
            fingerprint: finding.fingerprint.to_string(),
            severity: severity(finding.level),
            path: format!("{prefix}{}", audit.repository.locate(&place.source.path)),
            line: place.start().line,
        };
        issues.push(issue.to_json());
    }
    for file in audit.unread.iter().filter(|file| file.needed) {
        let path = audit.repository.locate(&file.path);
        let issue = GitlabIssue {
            check_name: "unread",
            description: format!("Not read: {}", file.reason),
            fingerprint: format!("unread:{path}"),
            severity: "major",
            path: format!("{prefix}{path}"),
            line: file.line.unwrap_or(1),
        };
        issues.push(issue.to_json());
    }
    serde_json::to_writer_pretty(&mut *out, &issues)?;
    writeln!(out)
}

fn severity(level: Level) -> &'static str {
    match level {
        Level::Error => "critical",
        Level::Warning => "minor",
        Level::Note => "info",
    }
}
