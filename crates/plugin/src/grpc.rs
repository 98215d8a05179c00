//! A minimal gRPC client on HTTP/2, with unary and server-streaming calls.

use std::path::PathBuf;

use bytes::{Bytes, BytesMut};
use h2::RecvStream;
use h2::client::SendRequest;
use http::uri::{Authority, PathAndQuery, Scheme};
use http::{HeaderMap, HeaderValue, Request, Uri, header};
use terrane_sys::socket::AsyncLocalStream;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

use crate::wire::{FRAME_HEADER, frame_length};

/// Four times the send limit of providers. Also the flow-control window, so that no response is throttled.
const MAX_RESPONSE_BYTES: u32 = 1 << 30;

pub const STATUS_CANCELLED: u32 = 1;
pub const STATUS_UNIMPLEMENTED: u32 = 12;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Address {
    Unix(PathBuf),
    Tcp(String),
}

impl Address {
    pub fn new(network: &str, address: &str) -> Option<Address> {
        match network {
            "unix" => Some(Address::Unix(address.into())),
            "tcp" => Some(Address::Tcp(address.into())),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum CallError {
    #[error("{0}")]
    Transport(String),
    #[error("{message} (gRPC status {code})")]
    Status { code: u32, message: String },
    #[error("the answer cannot be decoded: {0}")]
    Malformed(String),
}

fn to_transport_error(error: impl ToString) -> CallError {
    CallError::Transport(error.to_string())
}

impl From<prost::DecodeError> for CallError {
    fn from(error: prost::DecodeError) -> CallError {
        CallError::Malformed(error.to_string())
    }
}

/// A connection, driven by a task on the runtime that opened it.
#[derive(Clone)]
pub struct Channel(SendRequest<Bytes>);

impl Channel {
    pub async fn connect(address: &Address) -> Result<Channel, CallError> {
        match address {
            Address::Unix(path) => {
                Channel::perform_handshake(AsyncLocalStream::connect(path).await.map_err(to_transport_error)?).await
            }
            Address::Tcp(address) => {
                let stream = TcpStream::connect(address).await.map_err(to_transport_error)?;
                stream.set_nodelay(true).map_err(to_transport_error)?;
                Channel::perform_handshake(stream).await
            }
        }
    }

    async fn perform_handshake(
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    ) -> Result<Channel, CallError> {
        let (sender, connection) = h2::client::Builder::new()
            .initial_window_size(MAX_RESPONSE_BYTES)
            .initial_connection_window_size(MAX_RESPONSE_BYTES)
            .enable_push(false)
            .handshake(stream)
            .await
            .map_err(to_transport_error)?;
        tokio::spawn(connection);
        Ok(Channel(sender))
    }

    /// Sends a framed request, and returns the response without its frame header.
    pub async fn call(&self, path: &'static str, request: Bytes) -> Result<Bytes, CallError> {
        let mut messages = self.open(path, request).await?;
        let message = messages.next().await?;
        match (message, messages.next().await?) {
            (Some(message), None) => Ok(message),
            _ => Err(CallError::Malformed("it is not exactly one message".into())),
        }
    }

    pub async fn open(&self, path: &'static str, request: Bytes) -> Result<ResponseStream, CallError> {
        let mut sender = self.0.clone().ready().await.map_err(to_transport_error)?;
        let (response, mut body) = sender.send_request(build_request_head(path)?, false).map_err(to_transport_error)?;
        // A server may reject a call before it receives the body; the response then has the status.
        let _ = body.send_data(request, true);
        let (head, body) = response.await.map_err(to_transport_error)?.into_parts();
        check_status(&head.headers)?;
        Ok(ResponseStream { body, buffer: BytesMut::new() })
    }
}

fn build_request_head(path: &'static str) -> Result<Request<()>, CallError> {
    let uri = Uri::builder()
        .scheme(Scheme::HTTP)
        .authority(Authority::from_static("localhost"))
        .path_and_query(PathAndQuery::from_static(path));
    Request::post(uri.build().map_err(to_transport_error)?)
        .header(header::CONTENT_TYPE, HeaderValue::from_static("application/grpc"))
        .header(header::TE, HeaderValue::from_static("trailers"))
        .body(())
        .map_err(to_transport_error)
}

fn check_status(headers: &HeaderMap) -> Result<(), CallError> {
    let Some(code) = headers.get("grpc-status").filter(|code| *code != "0") else { return Ok(()) };
    let message = headers.get("grpc-message").map_or(&[][..], HeaderValue::as_bytes);
    Err(CallError::Status {
        code: code.to_str().ok().and_then(|code| code.parse().ok()).unwrap_or(u32::MAX),
        message: percent_encoding::percent_decode(message).decode_utf8_lossy().into_owned(),
    })
}

pub struct ResponseStream {
    body: RecvStream,
    buffer: BytesMut,
}

impl ResponseStream {
    /// Returns `None` once the call has ended successfully.
    pub async fn next(&mut self) -> Result<Option<Bytes>, CallError> {
        loop {
            match frame_length(&self.buffer) {
                Some(length) if length > MAX_RESPONSE_BYTES as usize => {
                    return Err(CallError::Malformed(format!("it is larger than {MAX_RESPONSE_BYTES} bytes")));
                }
                Some(length) if length <= self.buffer.len() => {
                    return Ok(Some(self.buffer.split_to(length).freeze().split_off(FRAME_HEADER)));
                }
                Some(length) => self.buffer.reserve(length - self.buffer.len()),
                None => {}
            }
            let Some(chunk) = self.body.data().await else { return self.finish().await.map(|()| None) };
            let chunk = chunk.map_err(to_transport_error)?;
            self.body.flow_control().release_capacity(chunk.len()).map_err(to_transport_error)?;
            self.buffer.extend_from_slice(&chunk);
        }
    }

    async fn finish(&mut self) -> Result<(), CallError> {
        self.body.trailers().await.map_err(to_transport_error)?.iter().try_for_each(check_status)?;
        if self.buffer.is_empty() { Ok(()) } else { Err(CallError::Malformed("it is cut short".into())) }
    }
}
