//! The table in which each part of a session's model is cached.

use serde::Serialize;
use serde::de::DeserializeOwned;
use turnseal_core::{LogId, Seq};
use turnseal_log::Row;

use super::{ActivityIndex, Model, Overview, SearchIndex, SharedFacts, TurnIndex};
use crate::journal::{key, row};

/// Snapshots of folds, kept only for logs that have been seen to grow.
pub(crate) const SNAPSHOTS: &str = "snapshot";

/// One of the parts in which a [`Model`] is cached, keyed by log and stamped with its size.
pub(crate) trait Part: Serialize + DeserializeOwned + Send + 'static {
    const TABLE: &'static str;
    const MASKED_TABLE: &'static str;
    fn of(model: Model) -> Self;
}

macro_rules! parts {
    ($($field:ident: $part:ty),*) => {
        $(impl Part for $part {
            const TABLE: &'static str = stringify!($field);
            const MASKED_TABLE: &'static str = concat!("masked-", stringify!($field));
            fn of(model: Model) -> Self {
                model.$field
            }
        })*

        /// Every table whose row for a log comes from folding that log.
pub(crate) const MODEL_TABLES: &[&[&str]] = &[$(&[<$part>::TABLE, <$part>::MASKED_TABLE],)* &[SNAPSHOTS, super::masked::OVERLAYS]];

        impl Model {
            pub(crate) fn rows(&self, log: &LogId, size: Seq) -> Vec<Row> {
                let key = &key(log);
                vec![$(row(<$part>::TABLE, key, size, &self.$field)),*]
            }

            pub(crate) fn masked_rows(&self, log: &LogId, stamp: u64) -> Vec<Row> {
                let key = &key(log);
                vec![$(row(<$part>::MASKED_TABLE, key, stamp, &self.$field)),*]
            }
        }
    };
}

parts!(turns: TurnIndex, activity: ActivityIndex, shared: SharedFacts, search: SearchIndex, overview: Overview);
