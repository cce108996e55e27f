//! The error that a request gets, with its code and HTTP status.

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use serde::Serialize;
use turnseal::store::Error as StoreError;
use turnseal::{Error, Seq};

use crate::answer::Answer;

pub(crate) type Result<T, E = Failure> = std::result::Result<T, E>;

/// Why a request was not answered.
#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "Error")]
pub(crate) struct Failure {
    /// For programs.
    code: Code,
    /// For people.
    pub(crate) message: String,
    /// After a `conflict`, the sequence number that the session's next event will get.
    #[serde(skip_serializing_if = "Option::is_none")]
    next_seq: Option<Seq>,
}

/// The kind of an error.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "ErrorCode")]
pub(crate) enum Code {
    Invalid,
    Ambiguous,
    Unauthorized,
    Forbidden,
    NotFound,
    MethodNotAllowed,
    Conflict,
    KeyReused,
    NotPending,
    Closed,
    ReadOnly,
    Refused,
    TooLarge,
    Damaged,
    Failed,
    Unavailable,
}

impl Code {
    pub(crate) fn with(self, message: impl ToString) -> Failure {
        Failure { code: self, message: message.to_string(), next_seq: None }
    }

    fn status(self) -> StatusCode {
        match self {
            Self::Invalid | Self::Ambiguous => StatusCode::BAD_REQUEST,
            Self::Unauthorized => StatusCode::UNAUTHORIZED,
            Self::Forbidden => StatusCode::FORBIDDEN,
            Self::NotFound => StatusCode::NOT_FOUND,
            Self::MethodNotAllowed => StatusCode::METHOD_NOT_ALLOWED,
            Self::Conflict
            | Self::KeyReused
            | Self::NotPending
            | Self::Closed
            | Self::ReadOnly
            | Self::Refused => StatusCode::CONFLICT,
            Self::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Self::Damaged | Self::Failed => StatusCode::INTERNAL_SERVER_ERROR,
            Self::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let code = match &error {
            Error::Store(StoreError::Conflict { actual, .. }) => {
                return Self { next_seq: Some(*actual), ..Code::Conflict.with(&error) };
            }
            Error::NoSuchSession(_) | Error::NoSuchSource { .. } | Error::NoSuchErasure(_) => {
                Code::NotFound
            }
            Error::Ambiguous { .. } => Code::Ambiguous,
            Error::InvalidPattern(_)
            | Error::Cursor(_)
            | Error::AfterClose
            | Error::ReservedEvent
            | Error::Store(StoreError::Invalid(_))
            | Error::TooDeep
            | Error::TooDense => Code::Invalid,
            Error::Closed(_) => Code::Closed,
            Error::NotPending(_) => Code::NotPending,
            Error::Refused(_) => Code::Refused,
            Error::NotOwner(_) => Code::Forbidden,
            Error::Store(
                StoreError::Io { .. } | StoreError::Moved { .. } | StoreError::Busy { .. },
            ) => Code::Unavailable,
            Error::Foreign(_) => Code::ReadOnly,
            Error::Store(StoreError::TooLarge { .. }) => Code::TooLarge,
            Error::Store(StoreError::Damaged(_)) => Code::Damaged,
            _ => Code::Failed,
        };
        code.with(error)
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let mut response = (self.code.status(), (&self).respond()).into_response();
        if response.status().is_server_error() {
            tracing::error!(error = self.message, "a request failed");
        }
        if self.code == Code::Unauthorized {
            let scheme = HeaderValue::from_static("Bearer");
            response.headers_mut().insert(header::WWW_AUTHENTICATE, scheme);
        }
        response
    }
}
