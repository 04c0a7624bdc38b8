//! The report for a person: what was recognised, each cause once, then the summary.

use super::causes::{Block, Cause, blocks};
use super::page::{BOLD, DIM, PLAIN, Page, count, level_style, some};
use super::{excerpt, summary};
use crate::audit::Audit;
use crate::cluster::{Cluster, Stability};
use crate::input::Place;
use crate::rules::{Finding, Level, State};

/// How many places of one rule in one block are shown, without `--verbose`.
const PLACES: usize = 8;

pub(crate) struct Context<'a> {
    pub(crate) is_verbose: bool,
    /// The arguments that make `kdoctor plan` read the same input, each after a space.
    pub(crate) arguments: &'a str,
    pub(crate) config: Option<&'a str>,
}

pub(crate) fn render(audit: &Audit, context: &Context) -> String {
    let mut page = Page::default();
    summary::opening(&mut page, audit, context);
    for block in blocks(audit, context.is_verbose) {
        page.gap();
        match block.cause {
            Cause::Stale(_) => stale(&mut page, &block, context.is_verbose),
            Cause::Pinned(ip) => pinned(&mut page, &block, ip, context.is_verbose),
            Cause::Rule(..) => block
                .runs()
                .for_each(|run| in_full(&mut page, block.cluster, run, context.is_verbose)),
        }
        if !block.alike.is_empty() {
            page.paragraph(
                "  ",
                &format!("The same holds for {}.", some(block.alike.iter(), 6)),
            );
        }
    }
    summary::closing(&mut page, audit, context);
    page.0
}

fn stale(page: &mut Page, block: &Block, is_verbose: bool) {
    let proof = block
        .findings
        .iter()
        .min_by_key(|finding| finding.stale.map(|stale| stale.why))
        .unwrap_or(&block.findings[0]);
    let places = block.findings.len();
    let hold = if places == 1 { "holds" } else { "hold" };
    let heading = format!(
        "{}; {} still {hold} the old address.",
        proof.cause(block.cluster),
        count(places, "place")
    );
    page.line(&[(level_style(block.level()), &heading)]);
    let (grave, notes): (Vec<_>, Vec<_>) = block
        .runs()
        .partition(|run| is_verbose || run[0].level < Level::Note);
    for run in grave {
        page.gap();
        in_full(page, block.cluster, run, is_verbose);
    }
    if !notes.is_empty() {
        page.gap();
        page.line(&[
            (level_style(Level::Note), "note"),
            (PLAIN, ": nothing is known to stop because of these:"),
        ]);
        notes.into_iter().for_each(|run| places_of(page, run));
    }
}

fn pinned(page: &mut Page, block: &Block, ip: std::net::IpAddr, is_verbose: bool) {
    let cluster = block.cluster;
    let (stability, evidence) = cluster.stability(ip, block.findings[0].node);
    let whose = cluster
        .book
        .owner(ip)
        .map_or(String::new(), |id| format!(" ({})", cluster.node(id).name));
    let outlook = match stability {
        Stability::Leased => format!("It is leased ({evidence}); confirm that it is reserved."),
        Stability::Container => "It is a container's, and can change at any restart.".into(),
        Stability::Static => format!("It is static, by {evidence}."),
        Stability::Virtual => "It is a virtual IP.".into(),
        Stability::Declared => "It is declared stable.".into(),
        Stability::Unknown => "Nothing shows that it is static.".into(),
    };
    let heading = format!(
        ": {ip}{whose} is pinned in {}. {outlook}",
        count(block.findings.len(), "place")
    );
    page.line(&[
        (level_style(block.level()), block.level().name()),
        (BOLD, &heading),
    ]);
    if is_verbose {
        for run in block.runs() {
            page.gap();
            in_full(page, cluster, run, true);
        }
        return;
    }
    let (mut fixes, mut others): (Vec<String>, usize) = Default::default();
    for run in block.runs() {
        if run[0].state > State::Fragile && run[0].level == Level::Note {
            others += run.len();
            continue;
        }
        places_of(page, run);
        page.paragraph("      ", &run[0].risk(cluster));
        let fix = run[0].fix(cluster);
        fixes.extend((!fixes.contains(&fix)).then_some(fix));
    }
    if others > 0 {
        page.line(&[(
            DIM,
            &format!(
                "  and {} where nothing is known to stop; --verbose shows them",
                count(others, "place")
            ),
        )]);
    }
    page.line(&[(BOLD, "  To lessen it:")]);
    fixes.iter().for_each(|fix| page.paragraph("  - ", fix));
}

fn position(place: &Place) -> String {
    match (&place.object, place.start()) {
        (Some(object), _) if place.source.text.is_empty() => {
            format!("{} ({object})", place.source.path)
        }
        _ if place.source.text.is_empty() => place.source.path.clone(),
        (_, at) => format!("{}:{}:{}", place.source.path, at.line, at.column),
    }
}

/// One line for a rule's places. Files after the first in a folder go by their name.
fn places_of(page: &mut Page, run: &[&Finding]) {
    let mut folder = None;
    let mut describe = |file: &[&Finding]| {
        let place = file[0].place();
        let (parent, name) = place
            .source
            .path
            .rsplit_once('/')
            .unwrap_or(("", &place.source.path));
        let path = if folder.replace(parent.to_owned()).as_deref() == Some(parent) {
            name
        } else {
            &place.source.path
        };
        let mut lines: Vec<String> = file
            .iter()
            .take(PLACES)
            .map(|finding| finding.place().start().line.to_string())
            .collect();
        lines.dedup();
        match place
            .object
            .as_deref()
            .filter(|_| place.source.text.is_empty())
        {
            Some(object) => format!("{path} ({object})"),
            None => format!(
                "{path}:{}{}",
                lines.join(","),
                if file.len() > PLACES { ",…" } else { "" }
            ),
        }
    };
    let files: Vec<&[&Finding]> = run
        .chunk_by(|a, b| a.place().source.path == b.place().source.path)
        .collect();
    let places = some(files.into_iter().map(&mut describe), 3);
    page.line(&[
        (PLAIN, "  "),
        (PLAIN, &places),
        (DIM, &format!("  [{}]", run[0].rule.id)),
    ]);
}

/// The headline, each place with its source line, the risk and the fix.
fn in_full(page: &mut Page, cluster: &Cluster, run: &[&Finding], is_verbose: bool) {
    let first = run[0];
    let label = format!("{}[{}]", first.level.name(), first.rule.id);
    let (mut headline, shown) = (None, if is_verbose { run.len() } else { PLACES });
    for finding in run.iter().take(shown) {
        let message = finding.message(cluster);
        if headline.as_ref() != Some(&message) {
            page.line(&[
                (level_style(first.level), &label),
                (BOLD, ": "),
                (BOLD, &message),
            ]);
            headline = Some(message);
        }
        finding
            .locations
            .iter()
            .take(PLACES)
            .for_each(|place| page.line(&[(DIM, "  at "), (PLAIN, &position(place))]));
        excerpt::render(finding)
            .into_iter()
            .flatten()
            .for_each(|line| page.0.extend(["    ", &line, "\n"]));
    }
    if run.len() > shown {
        page.line(&[(
            DIM,
            &format!("  and {} more; --verbose shows them", run.len() - shown),
        )]);
    }
    if is_verbose || first.stale.is_none() {
        first
            .related
            .iter()
            .take(4)
            .for_each(|place| page.line(&[(DIM, "  see "), (PLAIN, &position(place))]));
    }
    page.paragraph("  Risk: ", &first.risk(cluster));
    page.paragraph("  Fix:  ", &first.fix(cluster));
}
