//! Requests and answers as bytes: JSON over HTTP, and single gRPC messages.

use std::future::ready;
use std::time::Duration;

use axum::body::Body;
use axum::extract::Request;
use axum::response::Response;
use bytes::{BufMut, Bytes};
use http::header::{AUTHORIZATION, CACHE_CONTROL, CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use http::{HeaderMap, HeaderValue, StatusCode};
use http_body_util::{BodyExt, Full};
use mitr_client::{ErrorKind, Rpc};
use serde::Serialize;
use serde_json::json;
use tokio::task::yield_now;
use tokio::time::timeout;

use crate::admission::LARGE_BYTES;
use crate::error::{Class, Error, internal, malformed};
use crate::metrics::counts;
use crate::shares::Share;

const BODY_TIMEOUT: Duration = Duration::from_secs(60);
/// An HTTP/1 client that is still sending would lose its answer to the reset, so the rest is read for this long.
const DISCARD_TIMEOUT: Duration = Duration::from_secs(1);
/// gRPC's messages travel in a header, and clients take 8 KiB of those. Other characters take nine bytes there.
const STATUS_CHARS_MAX: usize = 800;

/// The most that a request's body may hold, and the limit to name.
#[derive(Clone, Copy)]
pub(crate) struct BodyLimit {
    pub name: &'static str,
    pub value: u64,
    pub bytes: u64,
}

pub(super) fn is_grpc(headers: &HeaderMap) -> bool {
    headers.get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"application/grpc"))
}

pub(crate) fn bearer(headers: &HeaderMap) -> Result<&str, Error> {
    let header = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    let token =
        header.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, token)| token.trim());
    token.ok_or_else(|| {
        Error::new(Class::Unauthenticated, "unauthenticated", "send `Authorization: Bearer TOKEN`")
    })
}

/// `share` grows with what has arrived.
pub(super) async fn read_body(
    body: &mut Body,
    limit: BodyLimit,
    share: &mut Share,
) -> Result<Vec<u8>, Error> {
    let read = async {
        let mut bytes = Vec::new();
        while let Some(frame) = body.frame().await {
            let Ok(data) = frame.map_err(|_| malformed("the request's body broke off"))?.into_data() else {
                continue;
            };
            if (bytes.len() + data.len()) as u64 > limit.bytes {
                let message = format!("the request is over the limit {} ({})", limit.name, limit.value);
                return Err(Error::new(Class::TooLarge, limit.name, message));
            }
            share.grow(data.len())?;
            bytes.extend_from_slice(&data);
            if bytes.len() >= LARGE_BYTES {
                // Many large bodies at once must not keep a heartbeat waiting.
                yield_now().await;
            }
        }
        Ok(bytes)
    };
    timeout(BODY_TIMEOUT, read)
        .await
        .map_err(|_| malformed("the request's body did not arrive within a minute"))?
}

pub(super) fn from_grpc<R: Rpc>(body: &[u8]) -> Result<R, Error> {
    let framed = body.strip_prefix(&[0]).and_then(<[u8]>::split_first_chunk);
    let whole = framed.filter(|(length, message)| u32::from_be_bytes(**length) as usize == message.len());
    R::decode(whole.ok_or_else(|| malformed("the request must be one uncompressed message"))?.1)
        .map_err(malformed)
}

/// `parameters` are the path's and the query's, form-encoded.
pub(super) fn from_http<R: Rpc>(body: &[u8], parameters: &str) -> Result<R, Error> {
    let mut request = match body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body).trim_ascii() {
        [] => R::default(),
        json @ [b'{', ..] => serde_json::from_slice(json).map_err(malformed)?,
        _ => return Err(malformed("the request's body must be a JSON object")),
    };
    if !parameters.is_empty() {
        let named: R = serde_urlencoded::from_str(parameters).map_err(malformed)?;
        request.merge(named.encode_to_vec().as_slice()).map_err(malformed)?;
    }
    Ok(request)
}

pub(super) fn to_grpc(message: &impl prost::Message) -> Response {
    let length = message.encoded_len();
    let mut bytes = Vec::with_capacity(length + 5);
    bytes.put_u8(0);
    bytes.put_u32(length as u32);
    message.encode_raw(&mut bytes);
    let mut trailers = HeaderMap::with_capacity(1);
    trailers.insert(tonic::Status::GRPC_STATUS, HeaderValue::from_static("0"));
    let mut response =
        Response::new(Body::new(Full::new(Bytes::from(bytes)).with_trailers(ready(Some(Ok(trailers))))));
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/grpc"));
    response
}

pub(super) fn to_http(message: &impl Serialize) -> Result<Response, Error> {
    let mut bytes = Vec::with_capacity(512);
    serde_json::to_writer(&mut bytes, message).map_err(internal)?;
    bytes.push(b'\n');
    let mut response = Response::new(Body::from(bytes));
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    Ok(response)
}

/// Answers with an error, in the request's own protocol.
pub(crate) async fn refuse(request: Request, error: Error) -> Response {
    let mut error = mitr_client::Error::from(error);
    counts::count_error(error.kind);
    if is_grpc(request.headers()) {
        if let Some((cut, _)) = error.message.char_indices().nth(STATUS_CHARS_MAX) {
            error.message.replace_range(cut.., "…");
        }
        return tonic::Status::from(error).into_http();
    }
    let mut body = request.into_body();
    let _ = timeout(DISCARD_TIMEOUT, async { while let Some(Ok(_)) = body.frame().await {} }).await;
    let mut response =
        to_http(&json!({"error": {"code": error.code, "message": error.message}})).unwrap_or_default();
    *response.status_mut() =
        StatusCode::from_u16(error.kind.http_status()).unwrap_or(StatusCode::SERVICE_UNAVAILABLE);
    match error.kind {
        ErrorKind::Unauthenticated => {
            response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))
        }
        ErrorKind::TooMany => response.headers_mut().insert(RETRY_AFTER, HeaderValue::from_static("1")),
        _ => None,
    };
    response
}
