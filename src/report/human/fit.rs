//! Fits the body of the report into a number of lines.
//!
//! The body comes as blocks of pieces, each piece with a priority. Pieces are taken in the order of priority while the
//! whole still fits, and printed in the order in which they came. Whatever is left out is counted, and the lines that
//! count it are part of what must fit. So the limit holds whatever the pieces say.

use super::priority::Priority;
use crate::report::page::{DIM, Page, count, first_that_fit, width};

/// Lines that are shown together or not at all.
pub(super) struct Piece {
    pub(super) text: Page,
    pub(super) priority: Priority,
    /// The position in its block of the piece without which it makes no sense. Only the first piece has none.
    pub(super) after: Option<usize>,
    /// How many of the block's `total` it tells of.
    pub(super) tells: usize,
}

/// One topic.
pub(super) struct TopicBlock {
    pub(super) pieces: Vec<Piece>,
    /// How many things there are to tell of, and what one of the rest is called, such as `more place`.
    pub(super) total: usize,
    pub(super) noun: &'static str,
}

#[derive(Default)]
pub(super) struct Body {
    pub(super) blocks: Vec<TopicBlock>,
    /// A short name for each topic, from the first. There may be more topics than blocks.
    pub(super) names: Vec<String>,
}

/// For each block, whether each of its pieces is shown.
type ShownPieces = Vec<Vec<bool>>;

impl Body {
    pub(super) fn full_height(&self) -> usize {
        self.page(&self.choice(true)).height()
    }

    /// `room` must be at least 1, for the line that names the topics that were left out.
    pub(super) fn fitted(&self, room: usize) -> Page {
        let mut candidates = Vec::new();
        for (block_index, block) in self.blocks.iter().enumerate() {
            for (index, piece) in block.pieces.iter().enumerate() {
                candidates.push((piece.priority, block_index, index, piece.after));
            }
        }
        candidates.sort_unstable();

        let mut shown = self.choice(false);
        for (_, block, index, after) in candidates {
            // A topic is never shown in place of a graver one.
            let has_its_turn = match after {
                Some(earlier) => shown[block][earlier],
                None => block == 0 || shown[block - 1][0],
            };
            if has_its_turn {
                shown[block][index] = true;
                shown[block][index] = self.page(&shown).height() <= room;
            }
        }
        self.page(&shown)
    }

    fn choice(&self, is_shown: bool) -> ShownPieces {
        let blocks = self.blocks.iter();
        blocks
            .map(|block| vec![is_shown; block.pieces.len()])
            .collect()
    }

    fn page(&self, shown: &ShownPieces) -> Page {
        let mut page = Page::default();
        let blocks_shown = shown.iter().take_while(|pieces| pieces[0]).count();
        for (block, shown) in self.blocks.iter().zip(&shown[..blocks_shown]) {
            page.gap();
            block.write(&mut page, shown);
        }
        let left_out = &self.names[blocks_shown..];
        if !left_out.is_empty() {
            const LEAD: &str = "Not shown: ";
            page.gap();
            page.line(&[
                (DIM, LEAD),
                (DIM, &first_that_fit(left_out, width() - LEAD.len())),
            ]);
        }
        page
    }
}

impl TopicBlock {
    fn write(&self, page: &mut Page, shown: &[bool]) {
        let mut rest = self.total;
        for (piece, is_shown) in self.pieces.iter().zip(shown) {
            if *is_shown {
                page.append(&piece.text);
                rest -= piece.tells;
            }
        }
        if rest > 0 {
            page.dim_line(&format!("  and {}", count(rest, self.noun)));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::human::priority::PieceRole;
    use crate::report::page::PLAIN;
    use crate::rules::Level;

    fn block(name: &str) -> TopicBlock {
        let mut pieces = Vec::new();
        for index in 0..4_usize {
            let mut text = Page::default();
            text.line(&[(PLAIN, &format!("{name}{index}"))]);
            let priority = Priority::of(Level::Warning, 1, index, PieceRole::Sentence);
            pieces.push(Piece {
                text,
                priority,
                after: index.checked_sub(1),
                tells: 1,
            });
        }
        TopicBlock {
            pieces,
            total: 4,
            noun: "more place",
        }
    }

    #[test]
    fn what_does_not_fit_is_counted_or_named() {
        let body = Body {
            blocks: vec![block("a"), block("b")],
            names: vec!["a".into(), "b".into()],
        };
        let text = |room| anstream::adapter::strip_str(&body.fitted(room).0).to_string();
        assert_eq!(text(1), "Not shown: a, b\n");
        assert_eq!(text(4), "a0\n  and 3 more places\n\nNot shown: b\n");
        assert_eq!(
            text(6),
            "a0\na1\n  and 2 more places\n\nb0\n  and 3 more places\n"
        );
        for room in 1..=body.full_height() {
            assert!(text(room).lines().count() <= room);
        }
        assert_eq!(
            text(body.full_height()),
            "a0\na1\na2\na3\n\nb0\nb1\nb2\nb3\n"
        );
    }
}
