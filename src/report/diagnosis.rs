//! The answer of `kdoctor explain` to an error or a log: what it means, its causes, and their cures.
//!
//! Where a scan proves a cause, its findings take the place of the guesses. Of a log, only the first trouble is told
//! with all its causes, so that the answer stays near one screen.

use std::net::IpAddr;

use super::page::{DIM, PLAIN, Page, count, first_few};
use super::place_names::in_full;
use crate::audit::Audit;
use crate::explain::{Clues, Distribution, Evidence, KnownCause, Trouble, distribution_of};
use crate::rules::Level;

/// The findings that are told for one trouble. The rest are counted.
const FINDINGS_SHOWN: usize = 3;
/// The troubles of a log that are told with a cure. The rest get one sentence each.
const TROUBLES_WITH_CURES: usize = 4;
const ADDRESSES_SHOWN: usize = 4;

/// The scan that is to choose among the causes.
pub(crate) struct Scanned<'a> {
    pub(crate) audit: &'a Audit<'a>,
    pub(crate) next_step: Option<String>,
    /// The command that scans the same input, in backticks.
    pub(crate) scan: String,
}

/// A trouble with the findings that bear on it.
struct Weighed<'a> {
    trouble: &'a Trouble<'a>,
    evidence: Vec<Evidence<'a>>,
    distribution: Distribution,
}

impl<'a> Weighed<'a> {
    fn new(trouble: &'a Trouble<'a>, scanned: Option<&Scanned<'a>>) -> Self {
        let mut weighed = Self {
            trouble,
            evidence: Vec::new(),
            distribution: trouble.diagnosis.clues.distribution,
        };
        if let Some(Scanned { audit, .. }) = scanned {
            weighed.evidence = Evidence::for_error(&trouble.diagnosis, audit);
            let of_nodes = distribution_of(audit);
            if of_nodes != Distribution::Unknown {
                weighed.distribution = of_nodes;
            }
        }
        weighed
    }

    fn clues(&self) -> &Clues {
        &self.trouble.diagnosis.clues
    }

    fn is_proven(&self) -> bool {
        self.evidence
            .iter()
            .any(|evidence| evidence.finding.is_broken())
    }

    /// By likelihood, without the one that a warning of the scan has told in its own words.
    fn causes(&self) -> Vec<&KnownCause> {
        let mut causes = self.trouble.diagnosis.causes.clone();
        if let Some(warning) = self.evidence.first() {
            causes.retain(|cause| cause.rules.first() != Some(&warning.finding.rule.id));
        }
        causes
    }
}

/// `line_count` is the number of lines that were read.
pub(crate) fn render<'a>(
    troubles: &'a [Trouble<'a>],
    line_count: usize,
    scanned: Option<&Scanned<'a>>,
) -> String {
    let mut all: Vec<Weighed> = troubles
        .iter()
        .map(|trouble| Weighed::new(trouble, scanned))
        .collect();
    all.sort_by_key(|weighed| !weighed.is_proven());
    let known_lines: usize = troubles.iter().map(|trouble| trouble.line_count).sum();
    let is_log = known_lines > 1 || troubles.iter().any(|trouble| trouble.line_number > 1);

    let mut page = Page::default();
    if is_log {
        let (lines, found) = (count(line_count, "line"), count(all.len(), "trouble"));
        page.bold_line(&format!(
            "kdoctor knows {known_lines} of these {lines}, and puts them down to {found}."
        ));
    }
    let mut told = Vec::new();
    for (position, weighed) in all.iter().enumerate() {
        if position <= TROUBLES_WITH_CURES {
            page.gap();
        }
        let means = weighed.clues().fill(weighed.trouble.diagnosis.means);
        if position >= TROUBLES_WITH_CURES {
            let lines = whereabouts(weighed.trouble);
            page.paragraph("Also: ", &format!("{means} ({lines})"));
            continue;
        }
        let rivals = weighed.trouble.diagnosis.rivals.join(", or ");
        if rivals.is_empty() || weighed.is_proven() {
            page.prose(&means);
        } else {
            page.prose(&format!(
                "{means} It need not be an address: the same comes of {rivals}."
            ));
        }
        if is_log {
            page.dim_line(&format!("({})", whereabouts(weighed.trouble)));
        } else {
            page.gap();
        }
        if weighed.is_proven() {
            proof(&mut page, weighed, &mut told);
        } else {
            guesses(&mut page, weighed, position == 0);
        }
    }
    page.gap();
    closing(&mut page, &all, scanned);
    page.into_text()
}

/// Such as `12 lines, as at line 3; about 10.0.0.5, 10.0.0.6`.
fn whereabouts(trouble: &Trouble) -> String {
    let mut text = format!("line {}", trouble.line_number);
    if trouble.line_count > 1 {
        text += &format!(", and {} with the same cause", trouble.line_count - 1);
    }
    if trouble.addresses.len() > 1 {
        let addresses: Vec<_> = trouble.addresses.iter().collect();
        text += &format!("; about {}", first_few(&addresses, ADDRESSES_SHOWN));
    }
    text
}

/// Tells the broken findings, one for each rule. `told` holds the scan's causes that an earlier trouble has told.
fn proof(page: &mut Page, weighed: &Weighed, told: &mut Vec<String>) {
    let strongest = &weighed.evidence[0];
    let cause = strongest.finding.cause(strongest.cluster);
    if told.contains(&cause) {
        page.paragraph("The same cause: ", &format!("{cause}."));
        return;
    }
    page.paragraph("The scan finds: ", &format!("{cause}."));
    told.push(cause);

    let broken: Vec<_> = weighed
        .evidence
        .iter()
        .filter(|evidence| evidence.finding.is_broken())
        .collect();
    let mut rules_shown = Vec::new();
    for evidence in &broken {
        let rule = &evidence.finding.rule.id;
        // One that only holds the address is told only if nothing tells more.
        let says_enough = evidence.cause.is_some() || rules_shown.is_empty();
        if says_enough && rules_shown.len() < FINDINGS_SHOWN && !rules_shown.contains(&rule) {
            finding(page, evidence);
            rules_shown.push(rule);
        }
    }
    if broken.len() > rules_shown.len() {
        let more = count(broken.len() - rules_shown.len(), "more error");
        page.dim_line(&format!("  and {more} with these causes or this address"));
    }
}

fn finding(page: &mut Page, evidence: &Evidence) {
    let Evidence {
        cluster, finding, ..
    } = evidence;
    let at = in_full(finding.place());
    page.paragraph("  - ", &finding.message(cluster));
    page.line(&[
        (PLAIN, "    "),
        (DIM, &format!("{at} [{}]", finding.rule.id)),
    ]);
    page.paragraph("    Cure: ", &finding.fix(cluster));
}

/// Lists the causes. Unless the trouble `is_first`, the likeliest stands for them all.
fn guesses(page: &mut Page, weighed: &Weighed, is_first: bool) {
    let clues = weighed.clues();
    if let Some(warning) = weighed.evidence.first() {
        page.bold_line("The scan warns of this, which files alone cannot prove:");
        finding(page, warning);
    }
    let causes = weighed.causes();
    let has_warning = !weighed.evidence.is_empty();
    if causes.is_empty() || (has_warning && !is_first) {
        return;
    }
    if !is_first {
        page.paragraph("Likeliest: ", &with_rule(causes[0], clues));
        page.paragraph("Cure: ", &cure_in_one_paragraph(causes[0], weighed));
        return;
    }
    let heading = if has_warning {
        "What else causes it:"
    } else if causes.len() == 1 {
        "The usual cause:"
    } else {
        "Causes, the likeliest first:"
    };
    page.bold_line(heading);
    for (position, cause) in causes.iter().enumerate() {
        page.paragraph(&format!("{}. ", position + 1), &with_rule(cause, clues));
        let by_distribution = cause.cures_on(weighed.distribution);
        if position > 0 || by_distribution.len() <= 1 {
            page.paragraph("   Cure: ", &cure_in_one_paragraph(cause, weighed));
            continue;
        }
        page.paragraph("   Cure: ", &clues.fill(&cause.cure));
        for (distribution, cure) in by_distribution {
            page.paragraph(&format!("     {distribution}: "), &clues.fill(cure));
        }
    }
}

/// The cause's text, and the rule whose page says more.
fn with_rule(cause: &KnownCause, clues: &Clues) -> String {
    let text = clues.fill(&cause.text);
    match cause.rules.first() {
        Some(rule) => format!("{text} [{rule}]"),
        None => text,
    }
}

fn cure_in_one_paragraph(cause: &KnownCause, weighed: &Weighed) -> String {
    let mut text = cause.cure.clone();
    for (distribution, cure) in cause.cures_on(weighed.distribution) {
        text += &format!(" {distribution}: {cure}");
    }
    weighed.clues().fill(&text)
}

/// Says what the scan could not show, and the command to run next.
fn closing(page: &mut Page, all: &[Weighed], scanned: Option<&Scanned>) {
    let Some(Scanned {
        audit,
        next_step,
        scan,
    }) = scanned
    else {
        let mut causes = all
            .iter()
            .flat_map(|weighed| &weighed.trouble.diagnosis.causes);
        if causes.any(|cause| !cause.rules.is_empty()) {
            let text = "to see which holds, run this as root on the node, or add the path of the node's bundle.";
            page.paragraph("Next: ", text);
        }
        return;
    };
    if let Some(address) = all[0].clues().machine_address()
        && !is_in_scan(address, audit)
    {
        let text =
            format!("no scanned node has or had {address}, so the error may be another machine's.");
        page.paragraph("Mind: ", &text);
    }
    if all[0].is_proven() {
        if let Some(step) = next_step {
            page.paragraph("Next: ", step);
        }
        return;
    }
    // The heading of a warning has said that it is no proof.
    if !all[0].evidence.is_empty() {
        return;
    }
    let errors = audit.count(Level::Error);
    let text = if errors > 0 {
        format!(
            "It has {} of other kinds, which {scan} shows.",
            count(errors, "error")
        )
    } else if audit.has_every_verdict() && !audit.has_failed() {
        "It reads files only, and cannot see a stopped program or a firewall.".into()
    } else {
        format!("It could not check everything; {scan} says what it lacks.")
    };
    page.prose(&format!("The scan proves none of these causes. {text}"));
}

fn is_in_scan(address: IpAddr, audit: &Audit) -> bool {
    let mut clusters = audit.clusters.iter();
    clusters.any(|judged| judged.cluster.knows(address))
        || audit
            .findings()
            .any(|(_, finding)| finding.ip() == Some(address))
}
