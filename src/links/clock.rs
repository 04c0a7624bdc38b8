//! The time at which certificates are judged.

use std::time::{SystemTime, UNIX_EPOCH};

use crate::cluster::Node;

const VARIABLE: &str = "KDOCTOR_TODAY";
pub(super) const DAY: i64 = 24 * 60 * 60;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Clock {
    /// The day that the user gave, in seconds since 1970.
    given: Option<i64>,
    /// The bundles were fetched just now, so the day that was given counts for them as it does for this node.
    are_bundles_fresh: bool,
}

#[derive(Debug, thiserror::Error)]
#[error("{VARIABLE} must be a day such as 2030-01-31")]
pub(crate) struct InvalidDay;

impl Clock {
    pub(crate) fn from_environment(are_bundles_fresh: bool) -> Result<Self, InvalidDay> {
        let mut given = None;
        if let Some(day) = std::env::var_os(VARIABLE).filter(|day| !day.is_empty()) {
            let midnight = format!("{}T00:00:00Z", day.to_string_lossy().trim());
            given = Some(seconds(
                humantime::parse_rfc3339(&midnight).map_err(|_| InvalidDay)?,
            ));
        }
        Ok(Self {
            given,
            are_bundles_fresh,
        })
    }

    /// The time, and whether it is a node's own clock that says so.
    pub(super) fn on(self, node: Option<&Node>) -> (i64, bool) {
        let info = node.and_then(|node| Some(&node.machine.as_ref()?.info));
        let recorded = info.and_then(|info| info.time.as_ref()?.as_i64());
        match (recorded, self.given) {
            (Some(_), Some(given)) if self.are_bundles_fresh => (given, false),
            (Some(recorded), _) => (recorded, true),
            (None, Some(given)) => (given, false),
            // Only a running node is listed in full.
            (None, None) => (
                seconds(SystemTime::now()),
                info.is_some_and(|info| info.listed == ["/"]),
            ),
        }
    }
}

fn seconds(time: SystemTime) -> i64 {
    time.duration_since(UNIX_EPOCH)
        .unwrap_or_default()
        .as_secs() as i64
}

/// Such as `2030-01-31`.
pub(super) fn day(seconds: i64) -> String {
    /// The last second of the year 9999, beyond which there is no such form.
    const LAST: i64 = 253_402_300_799;
    let time = UNIX_EPOCH + std::time::Duration::from_secs(seconds.clamp(0, LAST) as u64);
    let mut text = humantime::format_rfc3339_seconds(time).to_string();
    text.truncate("2030-01-31".len());
    text
}
