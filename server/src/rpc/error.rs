//! The error that a call gets.

use serde::Serialize;
use turnseal::Seq;
use turnseal::store::Error as StoreError;

pub(super) type Result<T> = std::result::Result<T, Error>;

#[derive(Serialize)]
pub(super) struct Error {
    code: i32,
    message: String,
    data: Data,
}

#[derive(Serialize)]
struct Data {
    kind: Kind,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_seq: Option<Seq>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Kind {
    Invalid,
    NotFound,
    Exists,
    Conflict,
    NotPending,
    Closed,
    Running,
    ReadOnly,
    Forbidden,
    TooLarge,
    Damaged,
    Unavailable,
    Failed,
}

impl Kind {
    pub(super) fn with(self, message: impl ToString) -> Error {
        let code = if self == Self::Invalid { -32602 } else { -32000 };
        Error { code, message: message.to_string(), data: Data { kind: self, next_seq: None } }
    }

    fn of(error: &turnseal::Error) -> Self {
        use turnseal::Error::*;
        match error {
            Stopped(cause) => Self::of(cause),
            NoSuchSession(_) | NoSuchSource { .. } => Self::NotFound,
            Exists(_) => Self::Exists,
            Store(StoreError::Conflict { .. }) => Self::Conflict,
            NotPending(_) => Self::NotPending,
            Closed(_) => Self::Closed,
            Running(_) => Self::Running,
            Foreign(_) => Self::ReadOnly,
            Store(StoreError::TooLarge { .. }) => Self::TooLarge,
            Store(StoreError::Damaged(_)) => Self::Damaged,
            Store(StoreError::Io { .. } | StoreError::Moved { .. } | StoreError::Busy { .. }) => {
                Self::Unavailable
            }
            Ambiguous { .. }
            | Cursor(_)
            | AfterClose
            | ReservedEvent
            | TooDeep
            | TooDense
            | Layout(_)
            | BadValue { .. }
            | Store(StoreError::Invalid(_)) => Self::Invalid,
            _ => Self::Failed,
        }
    }
}

impl Error {
    /// The error for a message that is not JSON, or not a call.
    pub(super) fn no_call(cause: &serde_json::Error) -> Self {
        Self { code: if cause.is_data() { -32600 } else { -32700 }, ..Kind::Invalid.with(cause) }
    }

    pub(super) fn no_method(name: &str) -> Self {
        Self { code: -32601, ..Kind::Invalid.with(format_args!("no method is called `{name}`")) }
    }
}

impl From<turnseal::Error> for Error {
    fn from(cause: turnseal::Error) -> Self {
        let mut error = Kind::of(&cause).with(&cause);
        if let turnseal::Error::Store(StoreError::Conflict { actual, .. }) = cause {
            error.data.next_seq = Some(actual);
        }
        error
    }
}
