//! A session with a PostgreSQL server: logging in, and statements whose parameters and results are text.

use std::io::{Read, Write};

use bytes::BytesMut;
use fallible_iterator::FallibleIterator;
use postgres_protocol::IsNull;
use postgres_protocol::authentication::md5_hash;
use postgres_protocol::authentication::sasl::{ChannelBinding, SCRAM_SHA_256, ScramSha256};
use postgres_protocol::message::backend::{ErrorResponseBody, Message};
use postgres_protocol::message::frontend;

use super::settings::Settings;
use super::transport::{self, Stream};
use crate::StoreError;
use crate::remote::{Result, failed};

/// PostgreSQL's message size limit, minus space for the other fields.
const MAX_MESSAGE_BYTES: usize = (1 << 30) - (1 << 16);

/// A null reads as no bytes.
pub type Row = Vec<Vec<u8>>;

/// The server's response to a statement that failed. The connection remains usable.
#[derive(Debug, thiserror::Error)]
#[error("PostgreSQL responded with {code} ({message})")]
pub struct ServerError {
    /// The SQLSTATE.
    pub code: String,
    message: String,
}

impl ServerError {
    /// Whether the code is for a connection error, a rollback, insufficient resources or a shutdown.
    pub fn is_transient(&self) -> bool {
        ["080", "400", "533", "57P"].iter().any(|class| self.code.starts_with(class))
    }
}

/// Leaves out the detail, in which the server may quote a row.
fn parse_server_error(body: &ErrorResponseBody) -> ServerError {
    let field = |kind| {
        let field = body.fields().find(|field| Ok(field.type_() == kind)).ok().flatten();
        field.map(|field| String::from_utf8_lossy(field.value_bytes()).into()).unwrap_or_default()
    };
    ServerError { code: field(b'C'), message: field(b'M') }
}

pub struct Connection {
    stream: Box<dyn Stream>,
    outgoing: BytesMut,
}

impl Connection {
    pub fn open(settings: &Settings) -> Result<Connection> {
        let mut connection = Connection { stream: transport::connect(settings)?, outgoing: BytesMut::new() };
        let startup = settings.build_startup_parameters();
        frontend::startup_message(startup.iter().map(|(name, text)| (*name, text.as_str())), &mut connection.outgoing)?;
        loop {
            match connection.flush_and_read_message()? {
                Message::ReadyForQuery(_) => return Ok(connection),
                Message::ErrorResponse(body) => return Err(parse_server_error(&body).into()),
                Message::AuthenticationCleartextPassword => {
                    frontend::password_message(settings.password()?.as_bytes(), &mut connection.outgoing)?;
                }
                Message::AuthenticationMd5Password(body) => {
                    let hash = md5_hash(settings.user().as_bytes(), settings.password()?.as_bytes(), body.salt());
                    frontend::password_message(hash.as_bytes(), &mut connection.outgoing)?;
                }
                Message::AuthenticationSasl(_) => connection.authenticate_scram(&settings.password()?)?,
                Message::AuthenticationOk
                | Message::ParameterStatus(_)
                | Message::BackendKeyData(_)
                | Message::NoticeResponse(_) => {}
                _ => {
                    return Err(failed(
                        "the server requires an authentication method other than password or certificate",
                    ));
                }
            }
        }
    }

    fn authenticate_scram(&mut self, password: &str) -> Result<()> {
        let mut scram = ScramSha256::new(password.as_bytes(), ChannelBinding::unsupported());
        frontend::sasl_initial_response(SCRAM_SHA_256, scram.message(), &mut self.outgoing)?;
        loop {
            match self.flush_and_read_message()? {
                Message::AuthenticationSaslContinue(body) => {
                    scram.update(body.data())?;
                    frontend::sasl_response(scram.message(), &mut self.outgoing)?;
                }
                Message::AuthenticationSaslFinal(body) => return Ok(scram.finish(body.data())?),
                Message::ErrorResponse(body) => return Err(parse_server_error(&body).into()),
                _ => return Err(failed("the server sent an unexpected message during SCRAM authentication")),
            }
        }
    }

    /// Sends the buffered messages, then reads one message.
    fn flush_and_read_message(&mut self) -> Result<Message> {
        let outgoing = std::mem::take(&mut self.outgoing);
        let mut header = [0; 5];
        self.stream.write_all(&outgoing).and_then(|()| self.stream.flush()).map_err(StoreError::PostgresConnection)?;
        self.stream.read_exact(&mut header).map_err(StoreError::PostgresConnection)?;
        let [_, length @ ..] = header;
        let length = u32::from_be_bytes(length) as usize;
        let build_protocol_error = || failed("the server sent a message that is not valid in the PostgreSQL protocol");
        if !(4..=1 << 30).contains(&length) {
            return Err(build_protocol_error());
        }
        let mut message = BytesMut::zeroed(1 + length);
        message[..5].copy_from_slice(&header);
        self.stream.read_exact(&mut message[5..]).map_err(StoreError::PostgresConnection)?;
        Message::parse(&mut message)?.ok_or_else(build_protocol_error)
    }

    /// After an outer error the connection is unusable. After a [`ServerError`] it remains usable.
    pub fn run(&mut self, statement: &str, parameters: &[&[u8]]) -> Result<std::result::Result<Vec<Row>, ServerError>> {
        if parameters.iter().any(|parameter| parameter.len() > MAX_MESSAGE_BYTES) {
            return Err(failed("the state is over PostgreSQL's limit of 1 GB"));
        }
        let append = |parameter: &&[u8], message: &mut BytesMut| {
            message.extend_from_slice(parameter);
            Ok(IsNull::No)
        };
        frontend::parse("", statement, [], &mut self.outgoing)?;
        frontend::bind("", "", [], parameters, append, [], &mut self.outgoing)
            .map_err(|_| failed("the statement cannot be sent"))?;
        frontend::execute("", 0, &mut self.outgoing)?;
        frontend::sync(&mut self.outgoing);
        let mut result: std::result::Result<Vec<Row>, ServerError> = Ok(Vec::new());
        loop {
            match (self.flush_and_read_message()?, &mut result) {
                (Message::ReadyForQuery(_), _) => return Ok(result),
                (Message::ErrorResponse(body), _) => result = Err(parse_server_error(&body)),
                (Message::DataRow(row), Ok(rows)) => {
                    let cell = |range: Option<_>| range.and_then(|range| row.buffer().get(range)).map(<[u8]>::to_vec);
                    rows.push(row.ranges().map(|range| Ok(cell(range).unwrap_or_default())).collect()?);
                }
                _ => {}
            }
        }
    }
}
