//! All that a repair changes in one file's text. It is safe to make twice.

use std::net::IpAddr;

use serde::{Deserialize, Serialize};

use crate::edit::{Editor, Replacements, WantedSetting, listed_addresses};
use crate::repair::error::{RepairError, Result};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(in crate::repair) struct TextEdit {
    pub(in crate::repair) replacements: Replacements,
    pub(in crate::repair) settings: Vec<WantedSetting>,
}

impl TextEdit {
    /// A file that has the addresses `when_done` keeps them, so that a second run cannot swap two addresses back.
    pub(super) fn apply(
        &self,
        path: &str,
        bytes: &[u8],
        when_done: Option<&[IpAddr]>,
    ) -> Result<Editor> {
        let refused = |refusal| RepairError::Edit {
            path: path.to_owned(),
            refusal,
        };
        let mut editor = Editor::new(bytes);
        let is_done = when_done == Some(&listed_addresses(editor.text()));
        if !self.replacements.is_empty() && !is_done {
            editor.replace(&self.replacements).map_err(refused)?;
        }
        for setting in &self.settings {
            editor.set(setting).map_err(refused)?;
        }
        Ok(editor)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_swap_is_made_once_and_a_changed_file_is_refused() {
        let text = "10.0.0.2 a\n10.0.0.3 b\n";
        let new_at = [
            (0, "10.0.0.3".parse().unwrap()),
            (11, "10.0.0.2".parse().unwrap()),
        ];
        let edit = TextEdit {
            replacements: Replacements::at_offsets(text, &new_at.into()),
            settings: Vec::new(),
        };
        // The node's own file has other offsets than a bundle's copy.
        let swapped = edit
            .apply("f", format!("# x\n{text}").as_bytes(), None)
            .unwrap();
        assert_eq!(swapped.text(), "# x\n10.0.0.3 a\n10.0.0.2 b\n");
        let done = listed_addresses(swapped.text());
        let again = edit
            .apply("f", swapped.text().as_bytes(), Some(&done))
            .unwrap();
        assert_eq!(again.text(), swapped.text());
        assert!(edit.apply("f", b"10.0.0.2 a\n", Some(&done)).is_err());
    }
}
