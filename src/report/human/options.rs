//! What the human report needs to know from the command line.

pub(crate) struct HumanOptions<'a> {
    pub(crate) is_verbose: bool,
    pub(crate) next_step: Option<&'a str>,
    /// The path of the configuration file that was used.
    pub(crate) config: Option<&'a str>,
}
