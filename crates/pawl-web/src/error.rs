//! Every failure as JSON, with a fitting status.

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use pawl_model::fault::{Cause, Fault};
use pawl_wire::ClientError;

/// The limit on a request's body: room for the largest script with the most variables.
pub const BODY_BYTES: usize = pawl_model::bounds::SCRIPT_BYTES + pawl_model::bounds::ENVIRONMENT_BYTES;

#[derive(Debug, serde::Serialize, utoipa::ToSchema)]
pub struct Error {
    #[serde(skip)]
    status: StatusCode,
    /// For programs, such as `UnknownJob`, `NotOwner` or `BadRequest`.
    pub cause: String,
    /// For people.
    pub message: String,
}

pub type Answer<T> = Result<T, Error>;

impl Error {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, cause: status.canonical_reason().unwrap_or_default().replace(' ', ""), message: message.into() }
    }

    pub fn bad(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }
}

impl From<Fault> for Error {
    fn from(Fault { cause, hint, .. }: Fault) -> Self {
        use Cause::*;
        let status = match cause {
            UnknownJob | NoSuchElement | UnknownNode | UnknownReservation => StatusCode::NOT_FOUND,
            Unauthorized | NotOwner | NotOnList | ReadOnly | BadHost | BadUser | RootRefused => StatusCode::FORBIDDEN,
            ReservationsOff | MayNotReserve | PlaceConflict => StatusCode::FORBIDDEN,
            Finished | BadState | WhileRunning | NoHistory | NoRoom | QueueDisabled | NodeBusy => StatusCode::CONFLICT,
            TooLarge | ScriptTooLarge | ArrayTooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            QueueFull | QueueFullForUser | LimitReached(_) => StatusCode::TOO_MANY_REQUESTS,
            System | ShuttingDown | NodeDown => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::UNPROCESSABLE_ENTITY,
        };
        Self { status, cause: format!("{cause:?}").split('(').next().unwrap_or_default().into(), message: hint }
    }
}

impl From<ClientError> for Error {
    fn from(error: ClientError) -> Self {
        match error {
            ClientError::Refused(fault) => fault.into(),
            other => Self::new(StatusCode::SERVICE_UNAVAILABLE, other.to_string()),
        }
    }
}

impl From<anyhow::Error> for Error {
    fn from(error: anyhow::Error) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, format!("{error:#}"))
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let challenge = (self.status == StatusCode::UNAUTHORIZED).then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
        (self.status, challenge, Json(self)).into_response()
    }
}

/// Turns the framework's own refusals, which are plain text, into JSON like every other error.
pub async fn as_json(response: Response) -> Response {
    let json = HeaderValue::from_static("application/json");
    if response.status().as_u16() < 400 || response.headers().get(header::CONTENT_TYPE) == Some(&json) {
        return response;
    }
    let (mut parts, body) = response.into_parts();
    let text = axum::body::to_bytes(body, 1 << 16).await.unwrap_or_default();
    let message = if parts.status == StatusCode::PAYLOAD_TOO_LARGE {
        format!("the size of the request in bytes exceeds the limit of {BODY_BYTES}").into()
    } else if text.is_empty() {
        "there is no such route; /api/v1/openapi.json lists them".into()
    } else {
        String::from_utf8_lossy(&text)
    };
    parts.headers.remove(header::CONTENT_LENGTH);
    parts.headers.insert(header::CONTENT_TYPE, json);
    Response::from_parts(parts.clone(), Json(Error::new(parts.status, message)).into_response().into_body())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_refusal_of_an_oversized_body_names_the_limit() {
        let body = tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
            let response = as_json((StatusCode::PAYLOAD_TOO_LARGE, "length limit exceeded").into_response()).await;
            axum::body::to_bytes(response.into_body(), 1000).await.unwrap()
        });
        assert!(String::from_utf8_lossy(&body).contains("the limit of 18874368"));
    }
}
