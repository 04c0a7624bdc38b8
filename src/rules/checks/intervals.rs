//! Reads ranges of addresses as people write them: `10.0.0.0/24`, `10.0.0.5-10.0.0.9`, or `start` and `stop` fields.

use std::net::IpAddr;

use ipnetwork::IpNetwork;

use crate::address::Interval;
use crate::contents::{Contents, Selected};
use crate::input::Place;
use crate::rules::selectors::{Selectors, addresses_of};

/// One end of a range that is written as two fields.
struct RangeEnd {
    ip: IpAddr,
    place: Place,
    is_start: bool,
}

impl RangeEnd {
    fn alone(self) -> (Interval, Place) {
        (IpNetwork::from(self.ip).into(), self.place)
    }

    fn is_other_end_of(&self, other: &Self) -> bool {
        self.is_start != other.is_start && self.place.object == other.place.object
    }

    fn joined(self, other: Self) -> Option<(Interval, Place)> {
        let (start, stop) = if self.is_start {
            (self, other)
        } else {
            (other, self)
        };
        Some((Interval::between(start.ip, stop.ip)?, start.place))
    }
}

/// Each range or single address that the selectors find.
pub(in crate::rules) fn selected_intervals(
    selectors: &Selectors,
    contents: &Contents,
) -> Vec<(Interval, Place)> {
    let mut found = Vec::new();
    // The two fields may come in either order, so the first waits here for the second.
    let mut waiting: Option<RangeEnd> = None;
    selectors.each(contents, &mut |value| {
        let is_start = value.field.ends_with(".start");
        if !is_start && !value.field.ends_with(".stop") {
            return found.extend(intervals_in(&value));
        }
        let Some((ip, place)) = addresses_of(&value).last() else {
            return;
        };
        let end = RangeEnd {
            ip,
            place,
            is_start,
        };
        if let Some(other) = waiting.take_if(|other| other.is_other_end_of(&end)) {
            found.extend(other.joined(end));
        } else if let Some(unpaired) = waiting.replace(end) {
            found.push(unpaired.alone());
        }
    });
    found.extend(waiting.map(RangeEnd::alone));
    found
}

pub(in crate::rules) fn intervals_in(value: &Selected) -> Vec<(Interval, Place)> {
    let text = &value.scalar.text;
    let mut found = Vec::new();
    let mut mentions = value.addresses().into_iter().peekable();
    while let Some((first, place)) = mentions.next() {
        let after_dash =
            mentions.next_if(|(next, _)| text[first.range.end..next.range.start].trim() == "-");
        let interval = match (
            first.host.ip(),
            after_dash.and_then(|(last, _)| last.host.ip()),
        ) {
            (Some(first), Some(last)) => Interval::between(first, last),
            _ => Interval::of(&first),
        };
        if let Some(interval) = interval {
            found.push((interval, place));
        }
    }
    found
}

/// Many intervals, sorted and with the overlapping ones joined, so that a question is one binary search.
#[derive(Default)]
pub(in crate::rules) struct IntervalSet(Vec<Interval>);

impl FromIterator<Interval> for IntervalSet {
    fn from_iter<I: IntoIterator<Item = Interval>>(intervals: I) -> Self {
        let mut sorted: Vec<Interval> = intervals.into_iter().collect();
        sorted.sort_unstable();
        let mut joined: Vec<Interval> = Vec::new();
        for interval in sorted {
            match joined.last_mut() {
                Some(before) if before.overlaps(interval) => {
                    before.last = before.last.max(interval.last)
                }
                _ => joined.push(interval),
            }
        }
        Self(joined)
    }
}

impl IntervalSet {
    pub(in crate::rules) fn intervals(&self) -> &[Interval] {
        &self.0
    }

    /// The first interval that does not end before the address.
    fn at_or_after(&self, ip: IpAddr) -> Option<Interval> {
        self.0
            .get(self.0.partition_point(|interval| interval.last < ip))
            .copied()
    }

    pub(in crate::rules) fn contains(&self, ip: IpAddr) -> bool {
        self.at_or_after(ip)
            .is_some_and(|interval| interval.contains(ip))
    }

    pub(in crate::rules) fn covers(&self, other: Interval) -> bool {
        self.at_or_after(other.first)
            .is_some_and(|interval| interval.covers(other))
    }

    pub(in crate::rules) fn overlaps(&self, other: Interval) -> bool {
        self.at_or_after(other.first)
            .is_some_and(|interval| interval.overlaps(other))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn network(text: &str) -> Interval {
        text.parse::<ipnetwork::IpNetwork>().unwrap().into()
    }

    #[test]
    fn a_set_answers_across_nested_and_distant_intervals() {
        let set: IntervalSet = ["10.0.1.0/24", "10.0.0.0/16", "10.9.0.0/24", "fd00::/64"]
            .map(network)
            .into_iter()
            .collect();
        assert!(set.covers(network("10.0.200.0/24")));
        assert!(set.overlaps(network("10.8.0.0/15")) && !set.covers(network("10.8.0.0/15")));
        assert!(!set.overlaps(network("10.5.0.0/16")));
        assert!(
            set.contains("fd00::5".parse().unwrap()) && !set.contains("11.0.0.1".parse().unwrap())
        );
    }
}
