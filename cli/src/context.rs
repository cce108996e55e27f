//! What every command is given: the store, the global flags, and standard output.

use crate::output::Output;
use crate::store::Location;

pub(crate) struct Context {
    pub(crate) store: Location,
    pub(crate) json: bool,
    /// Whether `--no-mask` was given. `store` is already set to mask or not.
    pub(crate) no_mask: bool,
    pub(crate) out: Output,
}
