//! What the human report needs to know from the command line.

pub(crate) struct HumanOptions<'a> {
    pub(crate) is_verbose: bool,
    /// The arguments that make `kdoctor plan` read the same input, each after a space.
    pub(crate) arguments: &'a str,
    /// The path of the configuration file that was used.
    pub(crate) config: Option<&'a str>,
}

impl HumanOptions<'_> {
    /// How many entries of a list to show: the usual number, or all of them with `--verbose`.
    pub(super) fn shown(&self, usual: usize) -> usize {
        if self.is_verbose { usize::MAX } else { usual }
    }
}
