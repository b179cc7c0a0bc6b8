//! A request's body, within the limits of size and time.

use std::time::Duration;

use actix_web::HttpRequest;
use actix_web::dev::Payload;
use actix_web::http::{StatusCode, header};
use actix_web::web::{Bytes, BytesMut};
use futures_util::StreamExt;

use crate::error::{Error, Result};

pub async fn read_body(request: &HttpRequest, payload: &mut Payload, mib: usize) -> Result<Bytes> {
    let too_large = || {
        Error::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("the body is larger than the limit of {mib} MiB; send less at a time"),
        )
    };
    let declared = request
        .headers()
        .get(header::CONTENT_LENGTH)
        .and_then(|length| length.to_str().ok()?.parse::<usize>().ok());
    if declared.is_some_and(|length| length > mib << 20) {
        return Err(too_large());
    }
    let read = async {
        let mut body = BytesMut::new();
        while let Some(chunk) = payload.next().await {
            let chunk = chunk.map_err(|_| Error::malformed("the body ended early"))?;
            if Some(chunk.len()) == declared {
                return Ok(chunk);
            }
            if body.len() + chunk.len() > mib << 20 {
                return Err(too_large());
            }
            body.extend_from_slice(&chunk);
        }
        Ok(body.freeze())
    };
    let too_slow = |_| {
        Error::new(
            StatusCode::REQUEST_TIMEOUT,
            "the body took longer than the limit of 60 seconds",
        )
    };
    tokio::time::timeout(Duration::from_secs(60), read)
        .await
        .map_err(too_slow)?
}
