//! The socket to a PostgreSQL server, with TLS as `sslmode` asks.

use std::io::{self, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::time::Duration;

use bytes::BytesMut;
use rustls::pki_types::ServerName;
use rustls::{ClientConnection, StreamOwned};
use terrane_http::read_text;
use terrane_http::tls::Tls;
use terrane_sys::socket::LocalStream;

use super::settings::Settings;
use crate::StoreError;
use crate::remote::{Result, failed};

const CONNECT_SECONDS: u64 = 30;
/// The timeout of each read and write.
const IDLE_TIMEOUT: Option<Duration> = Some(Duration::from_secs(120));
/// The lock ends with the connection, which a firewall may drop while it is idle during a long apply.
const KEEP_ALIVE: Duration = Duration::from_secs(15);

pub trait Stream: Read + Write + Send {}
impl<T: Read + Write + Send> Stream for T {}

pub fn connect(settings: &Settings) -> Result<Box<dyn Stream>> {
    if settings.host().starts_with('/') {
        let socket = LocalStream::connect(format!("{}/.s.PGSQL.{}", settings.host(), settings.port()))
            .map_err(StoreError::PostgresConnection)?;
        socket.set_read_timeout(IDLE_TIMEOUT).and(socket.set_write_timeout(IDLE_TIMEOUT))?;
        return Ok(Box::new(socket));
    }
    // The default of Terraform's driver, which differs from libpq's.
    let mode = settings.get("sslmode").unwrap_or("require");
    if !["disable", "allow", "prefer", "require", "verify-ca", "verify-full"].contains(&mode) {
        return Err(failed(format!("{mode:?} is not an sslmode")));
    }
    let mut socket = connect_tcp(settings)?;
    if mode == "disable" {
        return Ok(Box::new(socket));
    }
    let (mut request, mut response) = (BytesMut::new(), [0]);
    postgres_protocol::message::frontend::ssl_request(&mut request);
    socket
        .write_all(&request)
        .and_then(|()| socket.read_exact(&mut response))
        .map_err(StoreError::PostgresConnection)?;
    match (&response, mode) {
        (b"S", _) => Ok(Box::new(StreamOwned::new(create_tls_connection(settings, mode)?, socket))),
        (b"N", "allow" | "prefer") => Ok(Box::new(socket)),
        _ => Err(failed("the server does not offer TLS; to connect without it, set sslmode=disable")),
    }
}

fn connect_tcp(settings: &Settings) -> Result<TcpStream> {
    let port: u16 = settings.port().parse().map_err(|_| failed("the port is not a number"))?;
    let seconds = settings.get("connect_timeout").and_then(|text| text.parse().ok()).filter(|seconds| *seconds > 0);
    let mut socket = Err(io::ErrorKind::AddrNotAvailable.into());
    for address in (settings.get("hostaddr").unwrap_or(settings.host()), port)
        .to_socket_addrs()
        .map_err(StoreError::PostgresConnection)?
    {
        let timeout = Duration::from_secs(seconds.unwrap_or(CONNECT_SECONDS));
        socket = socket.or_else(|_: io::Error| TcpStream::connect_timeout(&address, timeout));
    }
    let socket = socket.map_err(StoreError::PostgresConnection)?;
    socket.set_read_timeout(IDLE_TIMEOUT).and(socket.set_write_timeout(IDLE_TIMEOUT)).and(socket.set_nodelay(true))?;
    socket2::SockRef::from(&socket).set_tcp_keepalive(&socket2::TcpKeepalive::new().with_time(KEEP_ALIVE))?;
    Ok(socket)
}

/// Returns the PEM text that `keyword` specifies, or else that of `default_file` if it exists.
fn read_pem(settings: &Settings, keyword: &str, default_file: &str) -> Result<Option<String>> {
    let default_file = settings.environment.path(&format!("~/.postgresql/{default_file}"));
    Ok(match settings.get(keyword) {
        Some(text) if settings.get("sslinline") == Some("true") => Some(text.into()),
        Some(path) => Some(read_text(settings.environment.path(path))?),
        None => default_file.is_file().then(|| read_text(default_file)).transpose()?,
    })
}

fn create_tls_connection(settings: &Settings, mode: &str) -> Result<ClientConnection> {
    let named_roots = settings.get("sslrootcert");
    let authorities = match named_roots {
        None | Some("system") => None,
        Some(_) => read_pem(settings, "sslrootcert", "root.crt")?,
    };
    let certificate = read_pem(settings, "sslcert", "postgresql.crt")?;
    let key = if certificate.is_some() { read_pem(settings, "sslkey", "postgresql.key")? } else { None };
    let tls = Tls {
        skip_verification: named_roots.is_none() && !mode.starts_with("verify"),
        ..Tls::from_pem(authorities.as_deref(), certificate.as_deref(), key.as_deref())?
    };
    let mut config = tls.client_config(mode == "verify-full" || named_roots == Some("system")).map_err(failed)?;
    config.enable_sni = settings.get("sslsni") != Some("0");
    let name = ServerName::try_from(settings.host().to_owned()).map_err(|_| failed("the host is not a valid name"))?;
    Ok(ClientConnection::new(Arc::new(config), name)?)
}
