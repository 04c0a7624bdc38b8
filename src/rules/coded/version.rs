//! Kubernetes versions, for the checks whose proof holds only before or after one.

/// 34 for `v1.34.3`.
pub(super) fn minor(version: &str) -> Option<u32> {
    let after_major = version.trim_start_matches('v').strip_prefix("1.")?;
    let digits = after_major.split(|c: char| !c.is_ascii_digit()).next()?;
    digits.parse().ok()
}
