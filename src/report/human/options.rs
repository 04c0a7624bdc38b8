//! What the human report needs to know from the command line.

use crate::report::next_step::Invocation;

pub(crate) struct HumanOptions<'a> {
    pub(crate) is_verbose: bool,
    pub(crate) invocation: &'a Invocation,
    /// The path of the configuration file that was used.
    pub(crate) config: Option<&'a str>,
}
