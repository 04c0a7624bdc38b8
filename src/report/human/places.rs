//! Writes each place of a finding on a line of its own, for `--verbose`.

use super::excerpt;
use crate::input::Place;
use crate::report::page::{DIM, PLAIN, Page};
use crate::report::place_names;
use crate::rules::Finding;

const LOCATIONS_SHOWN: usize = 8;
const RELATED_SHOWN: usize = 4;

/// Each location of a finding. The first comes with its source line, if that is safe to show.
pub(super) fn write_locations(page: &mut Page, finding: &Finding) {
    if !excerpt::write(page, finding) {
        write_place(page, "  at ", finding.place());
    }
    for place in finding.locations.iter().take(LOCATIONS_SHOWN).skip(1) {
        write_place(page, "  at ", place);
    }
    write_left_out(page, finding.locations.len(), LOCATIONS_SHOWN);
}

/// The other places that a finding rests on.
pub(super) fn write_related(page: &mut Page, finding: &Finding) {
    for place in finding.related.iter().take(RELATED_SHOWN) {
        write_place(page, "  see ", place);
    }
    write_left_out(page, finding.related.len(), RELATED_SHOWN);
}

fn write_place(page: &mut Page, lead: &str, place: &Place) {
    page.line(&[(DIM, lead), (PLAIN, &place_names::in_full(place))]);
}

/// One finding can have a place on every node of a fleet, which is too many even for `--verbose`.
fn write_left_out(page: &mut Page, total: usize, shown: usize) {
    if total > shown {
        let text = format!("  and {} more; --format json lists them", total - shown);
        page.dim_line(&text);
    }
}
