//! The report for a person, who may be in the middle of an outage.
//!
//! It has three parts. The `opening` says what was recognised. The body tells each cause once, the gravest first:
//! `causes` sorts findings into sections, and `sections` writes them. The `summary` gives the verdicts, what could not
//! be checked, and the next step. A list that is cut short always says so.

mod causes;
mod declared;
mod excerpt;
mod opening;
mod options;
mod places;
mod safe_line;
mod sections;
mod summary;
mod verdicts;

pub(crate) use options::HumanOptions;

use super::page::Page;
use crate::audit::Audit;

pub(crate) fn render(audit: &Audit, options: &HumanOptions) -> String {
    let mut page = Page::default();
    opening::write(&mut page, audit, options);
    for section in causes::sections(audit, options.is_verbose) {
        page.gap();
        sections::write(&mut page, &section, options);
    }
    summary::write(&mut page, audit, options);
    page.into_text()
}
