//! GitHub's hash of a line, by which it follows an alert from one upload to the next.

const WINDOW: usize = 100;
const BASE: u64 = 37;

/// The hash of each line, with how often that hash has come so far.
pub(super) fn line_hashes(text: &str) -> Vec<(u64, u32)> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let units: Vec<u16> = text
        .encode_utf16()
        .filter(|unit| !matches!(unit, 0x20 | 0x09))
        .chain([u16::MAX])
        .collect();
    let starts =
        std::iter::once(0).chain((1..units.len()).filter(|at| units[at - 1] == u16::from(b'\n')));
    let mut seen = foldhash::HashMap::default();
    let hash = |start: usize| {
        let window = units[start..]
            .iter()
            .copied()
            .chain(std::iter::repeat(0))
            .take(WINDOW);
        let hash = window.fold(0u64, |hash, unit| {
            hash.wrapping_mul(BASE).wrapping_add(unit.into())
        });
        (
            hash,
            *seen
                .entry(hash)
                .and_modify(|count| *count += 1)
                .or_insert(1),
        )
    };
    starts.map(hash).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_github_and_ignores_blanks() {
        assert_eq!(line_hashes(""), [(0xc129_715d_7a2b_c9a3, 1)]);
        assert_eq!(line_hashes("a: b\r\n\tc\r\n"), line_hashes("a:b\nc\n"));
    }
}
