//! The one error of use cases and handlers. The API sends it as an RFC 9457 problem document, and
//! the UI shows it.

use std::fmt;

use actix_web::http::{StatusCode, header};
use actix_web::{HttpResponse, ResponseError};
use mcpolicy_policy::release::Problem;
use mcpolicy_policy::text::secret;
use serde::Serialize;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone)]
pub struct Error {
    pub status: StatusCode,
    pub detail: String,
    pub fields: Vec<Problem>,
}

#[derive(Serialize, utoipa::ToSchema)]
#[schema(as = Problem)]
pub struct Document<'a> {
    /// Always `about:blank`; the status tells the kinds apart.
    r#type: &'a str,
    title: &'a str,
    status: u16,
    /// What is wrong, and the remedy.
    detail: &'a str,
    /// The fields at fault.
    errors: &'a [Problem],
}

impl Error {
    /// Messages quote the caller's input, which may hold a credential.
    pub fn new(status: StatusCode, detail: impl AsRef<str>) -> Self {
        Self {
            status,
            detail: secret::mask(detail.as_ref()).into_owned(),
            fields: Vec::new(),
        }
    }

    pub fn malformed(detail: impl AsRef<str>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, detail)
    }

    pub fn unauthenticated(detail: impl AsRef<str>) -> Self {
        Self::new(StatusCode::UNAUTHORIZED, detail)
    }

    pub fn forbidden(detail: impl AsRef<str>) -> Self {
        Self::new(StatusCode::FORBIDDEN, detail)
    }

    /// `what` is such as "team `web`".
    pub fn missing(what: impl fmt::Display) -> Self {
        Self::new(StatusCode::NOT_FOUND, format!("there is no {what}"))
    }

    pub fn conflict(detail: impl AsRef<str>) -> Self {
        Self::new(StatusCode::CONFLICT, detail)
    }

    pub fn unavailable(detail: impl AsRef<str>) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, detail)
    }

    pub fn invalid(field: impl AsRef<str>, message: impl AsRef<str>) -> Self {
        let masked = |text: &str| secret::mask(text).into_owned();
        Self::invalid_fields(vec![Problem {
            field: masked(field.as_ref()),
            message: masked(message.as_ref()),
        }])
    }

    pub fn invalid_fields(mut fields: Vec<Problem>) -> Self {
        fields.truncate(100);
        let lines: Vec<_> = fields
            .iter()
            .take(5)
            .map(|Problem { field, message }| format!("{field}: {message}"))
            .collect();
        Self {
            status: StatusCode::UNPROCESSABLE_ENTITY,
            detail: lines.join(". "),
            fields,
        }
    }

    /// Logs the cause, which the caller never sees.
    pub fn internal(cause: impl fmt::Display) -> Self {
        tracing::error!(%cause, "internal error");
        Self::new(
            StatusCode::INTERNAL_SERVER_ERROR,
            "something went wrong on the server; its log has the cause",
        )
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.detail)
    }
}

impl std::error::Error for Error {}

impl ResponseError for Error {
    fn status_code(&self) -> StatusCode {
        self.status
    }

    fn error_response(&self) -> HttpResponse {
        problem_response(self.status, &self.detail, &self.fields)
    }
}

pub fn problem_response(status: StatusCode, detail: &str, errors: &[Problem]) -> HttpResponse {
    let mut response = HttpResponse::build(status);
    match status {
        StatusCode::UNAUTHORIZED => response.insert_header((header::WWW_AUTHENTICATE, "Bearer")),
        StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => {
            response.insert_header((header::RETRY_AFTER, "10"))
        }
        _ => &mut response,
    };
    let title = status.canonical_reason().unwrap_or_default();
    response
        .content_type("application/problem+json")
        .json(Document {
            r#type: "about:blank",
            title,
            status: status.as_u16(),
            detail,
            errors,
        })
}

impl From<Problem> for Error {
    fn from(Problem { field, message }: Problem) -> Self {
        Self::invalid(field, message)
    }
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        let code = error
            .as_database_error()
            .and_then(|error| error.code())
            .unwrap_or_default();
        let detail = match &error {
            sqlx::Error::Database(_) if code == "53100" => {
                "the database's disk is full; free some space and try again"
            }
            // The embedded engine reports a full disk this way.
            sqlx::Error::Database(_) if code == "58030" => {
                "the database cannot use its files; check whether its disk is full"
            }
            // Connection, resources, lock timeout, shutdown, I/O, a standby, and a transaction that
            // stood idle too long.
            sqlx::Error::Database(_)
                if !["08", "53", "55", "57", "58", "25006", "25P03"]
                    .iter()
                    .any(|c| code.starts_with(c)) =>
            {
                return Self::internal(error);
            }
            sqlx::Error::ColumnDecode { .. }
            | sqlx::Error::Decode(_)
            | sqlx::Error::Encode(_)
            | sqlx::Error::RowNotFound => {
                return Self::internal(error);
            }
            _ => "the database is not available; try again shortly",
        };
        tracing::warn!(%error, "database error");
        Self::unavailable(detail)
    }
}

macro_rules! internal_errors {
    ($($source:ty),*) => {$(
        impl From<$source> for Error {
            fn from(error: $source) -> Self {
                Self::internal(error)
            }
        }
    )*};
}

internal_errors!(
    actix_web::error::BlockingError,
    askama::Error,
    aws_lc_rs::error::Unspecified,
    csv::Error,
    serde_json::Error,
    std::io::Error,
    zip::result::ZipError
);
