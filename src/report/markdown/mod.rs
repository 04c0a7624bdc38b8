//! The report for a pull request or a change ticket: the verdicts, a diagram of who dials whom, and the findings.
//!
//! `links` works out the diagram and `diagram` draws it. Whatever was scanned passes through `escape`. No source line is
//! quoted, since a ticket has more readers than a terminal. Without `--verbose` each list has a limit, which keeps a
//! fleet's report short enough for a comment, and says what it leaves out.

mod diagram;
mod escape;
mod findings;
mod links;

use std::io::{self, Write};

use strum::IntoEnumIterator;

use self::escape::{code, prose};
use super::page::count;
use super::summary::{coverage, inherited, outlook, totals, unread_line};
use super::topics::{self, Topic};
use super::verdicts::Question;
use crate::audit::Audit;

const CAUSES_SHOWN: usize = 5;
const CLUSTERS_SHOWN: usize = 5;
const CAVEATS_SHOWN: usize = 20;
/// A diagram with more arrows cannot be read, even with `--verbose`.
const LINKS_SHOWN: usize = 16;

pub(crate) fn write(
    out: &mut dyn Write,
    audit: &Audit,
    next_step: Option<&str>,
    is_verbose: bool,
) -> io::Result<()> {
    let topics = topics::topics(audit, is_verbose);
    writeln!(out, "## kdoctor\n")?;
    if audit.is_recognised {
        write_summary(out, audit, &topics, next_step)?;
    } else {
        writeln!(out, "Nothing was recognised, so nothing was judged.\n")?;
        write_verdicts(out, audit)?;
    }
    write_caveats(out, audit, limit(CAVEATS_SHOWN, is_verbose))?;
    write_diagrams(out, audit, limit(CLUSTERS_SHOWN, is_verbose))?;
    findings::write(out, &topics, is_verbose)
}

fn limit(usual: usize, is_verbose: bool) -> usize {
    if is_verbose { usize::MAX } else { usual }
}

fn write_summary(
    out: &mut dyn Write,
    audit: &Audit,
    topics: &[Topic],
    next_step: Option<&str>,
) -> io::Result<()> {
    let faults = topics.iter().filter(|topic| topic.is_fault());
    let causes: Vec<String> = faults.flat_map(Topic::causes).collect();
    for cause in causes.iter().take(CAUSES_SHOWN) {
        writeln!(out, "**Cause:** {}\n", prose(cause))?;
    }
    if causes.len() > CAUSES_SHOWN {
        writeln!(out, "More causes are among the findings.\n")?;
    }
    if let Some(outlook) = outlook(audit) {
        writeln!(out, "{}\n", prose(&outlook))?;
    }
    write_verdicts(out, audit)?;
    if let Some(coverage) = coverage(audit) {
        writeln!(out, "\n{}", prose(&coverage))?;
    }
    writeln!(out, "\n{}", totals(audit))?;
    if let Some(sentence) = inherited(audit) {
        writeln!(out, "{sentence}")?;
    }
    if let Some(step) = next_step {
        writeln!(out, "\n**Next:** {}", prose(step))?;
    }
    Ok(())
}

fn write_verdicts(out: &mut dyn Write, audit: &Audit) -> io::Result<()> {
    for question in Question::iter() {
        let mut answers = Vec::new();
        for reply in question.replies(audit, CLUSTERS_SHOWN) {
            let answer = format!("**{}** {}", reply.word, prose(&reply.whose));
            answers.push(answer.trim_end().to_owned());
        }
        if !answers.is_empty() {
            writeln!(out, "- {} {}", question.text(), answers.join("; "))?;
        }
    }
    Ok(())
}

fn write_caveats(out: &mut dyn Write, audit: &Audit, shown: usize) -> io::Result<()> {
    let mut missing = Vec::new();
    for input in audit.needs() {
        let text = input.text();
        missing.push(prose(&format!("{}. {}", text.needs, text.hint)));
    }
    let mut files = Vec::from_iter(&audit.unread);
    files.sort_by_key(|file| !file.needed);
    let unread: Vec<String> = files.into_iter().map(unread_line).collect();

    write_list(out, "Not checked, for lack of", &missing, usize::MAX)?;
    for (heading, entries) in [
        ("Not read", &unread),
        ("Ignores that no longer match", &audit.hidden.unused_ignores),
        ("About the command", &audit.notices),
    ] {
        let entries: Vec<String> = entries.iter().map(|entry| code(entry)).collect();
        write_list(out, heading, &entries, shown)?;
    }
    Ok(())
}

/// The entries are Markdown already.
fn write_list(
    out: &mut dyn Write,
    heading: &str,
    entries: &[String],
    shown: usize,
) -> io::Result<()> {
    if entries.is_empty() {
        return Ok(());
    }
    writeln!(out, "\n### {heading}\n")?;
    for entry in entries.iter().take(shown) {
        writeln!(out, "- {entry}")?;
    }
    if entries.len() > shown {
        let more = entries.len() - shown;
        writeln!(out, "- and {more} more; `--verbose` shows them")?;
    }
    Ok(())
}

fn write_diagrams(out: &mut dyn Write, audit: &Audit, shown: usize) -> io::Result<()> {
    let mut diagrams = Vec::new();
    for judged in &audit.clusters {
        let links = links::links(judged);
        if !links.is_empty() {
            diagrams.push((&judged.cluster, links));
        }
    }
    diagrams.sort_by_key(|(_, links)| links[0].target.state);
    for (cluster, links) in diagrams.iter().take(shown) {
        match audit.clusters.len() {
            1 => writeln!(out, "\n### Who dials whom\n")?,
            _ => writeln!(out, "\n### Who dials whom in {}\n", code(&cluster.name))?,
        }
        let (drawn, left_out) = links.split_at(links.len().min(LINKS_SHOWN));
        writeln!(out, "```mermaid\n{}```", diagram::draw(cluster, drawn))?;
        if !left_out.is_empty() {
            let more = count(left_out.len(), "more link");
            writeln!(out, "\nNot drawn: {more}. The worst are drawn first.")?;
        }
    }
    if diagrams.len() > shown {
        let more = count(diagrams.len() - shown, "more cluster");
        writeln!(out, "\nNot drawn: {more}; `--verbose` draws them.")?;
    }
    Ok(())
}
