//! The reports, one in each module: activity, audit, changes, review, search, usage and exports.

pub(crate) mod activity;
pub(crate) mod audit;
mod changes;
pub(crate) mod export;
pub(crate) mod play;
pub(crate) mod review;
pub(crate) mod search;
pub(crate) mod troubles;
pub(crate) mod usage;
mod views;

pub use self::activity::{ActivityRow, CommandRow, FileRow};
pub use self::audit::Breach;
pub use self::changes::blame::BlameLine;
pub use self::changes::contents::UnknownText;
pub use self::changes::diff::Diff;
pub use self::changes::draft::Caveat;
pub use self::changes::evidence::Author;
pub use self::changes::file_diff::FileDiff;
pub(crate) use self::changes::{blame, contents, diff};
pub(crate) use self::export::{Export, ExportFormat, ExportOptions};
pub use self::review::ReviewRules;
pub use self::review::answer::{
    DiffLine, Review, ReviewFinding, ReviewedCommit, ReviewedFile, ReviewedHunk, TestChange,
    TestRun,
};
pub use self::review::range::CommitRange;
pub use self::review::sections::ReviewTable;
pub use self::review::waivers::{InvalidWaivers, Waivers};
pub use self::search::Hit;
pub(crate) use self::search::pattern::Pattern;
pub use self::troubles::Trouble;
pub use self::usage::commits::CommitWork;
pub(crate) use self::usage::prices::Prices;
pub use self::usage::prices::{InvalidPrices, PricedBy};
pub(crate) use self::usage::responses::ResponseRow;
pub use self::usage::status::CurrentUsage;
pub use self::usage::totals::Unpriced;
pub(crate) use self::usage::totals::{GroupBy, UsageRow};
pub(crate) use self::usage::{responses, status, totals};
pub(crate) use self::views::MaskedViewRows;
pub use turnseal_core::{Dollars, Field};
pub use turnseal_projections::{Permission, Touch};
pub use turnseal_shell::{AuditRule, InvalidAuditRules, Severity};
