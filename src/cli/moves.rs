//! `--move`, which takes two addresses, two ranges or two names.

use std::str::FromStr;

use super::error::CommandError;
use crate::address::Host;
use crate::audit::Options;
use crate::cluster::{GivenMove, InvalidMove};

#[derive(Clone)]
pub(super) enum MoveArgument {
    Addresses(GivenMove),
    Names(String, String),
}

impl FromStr for MoveArgument {
    type Err = InvalidMove;

    fn from_str(text: &str) -> Result<Self, InvalidMove> {
        // A mistyped address must not pass for a name.
        let is_name = |side: &str| {
            side.starts_with(char::is_alphabetic)
                && matches!(Host::parse(side), Some(Host::Name(_)))
        };
        match text.split_once('=') {
            Some((old, new)) if is_name(old) && is_name(new) && old != new => {
                Ok(Self::Names(old.into(), new.into()))
            }
            _ => text.parse().map(Self::Addresses),
        }
    }
}

impl std::fmt::Display for MoveArgument {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Addresses(change) => change.fmt(f),
            Self::Names(old, new) => write!(f, "{old}={new}"),
        }
    }
}

/// Options with the moves in order, each once. One address cannot move to two, nor two to one.
pub(super) fn options_of(given: &[MoveArgument]) -> Result<Options, CommandError> {
    let mut options = Options::default();
    for argument in given {
        match argument {
            MoveArgument::Addresses(change) => options.moves.push(*change),
            MoveArgument::Names(old, new) => {
                options.renames.push((old.to_lowercase(), new.clone()))
            }
        }
    }
    for (position, second) in options.moves.iter().enumerate() {
        for first in &options.moves[..position] {
            let (one, other) = (first.sides(), second.sides());
            if (one.0 == other.0) != (one.1 == other.1) {
                return Err(CommandError::ContradictoryMoves {
                    first: first.to_string(),
                    second: second.to_string(),
                });
            }
        }
    }
    options.moves.sort();
    options.moves.dedup();
    Ok(options)
}
