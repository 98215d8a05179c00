//! Opens connections, through a proxy if one is set. Has its own TLS connector, because ureq's does not accept a custom
//! verifier.

use std::io::{Read, Write};
use std::sync::{Arc, OnceLock};

use rustls::pki_types::ServerName;
use rustls::{ClientConfig, ClientConnection, StreamOwned};
use ureq::Agent;
use ureq::config::ConfigBuilder;
use ureq::typestate::AgentScope;
use ureq::unversioned::resolver::DefaultResolver;
use ureq::unversioned::transport::{
    Buffers, ConnectProxyConnector, ConnectionDetails, Connector, Either, LazyBuffers, NextTimeout, TcpConnector,
    Transport, TransportAdapter,
};

use crate::tls::Tls;

/// Builds an agent that follows no redirect and treats no status as an error.
pub fn build_agent(config: ConfigBuilder<AgentScope>, tls: Tls) -> Agent {
    let tcp = ().chain(ConnectProxyConnector::default()).chain(TcpConnector::default());
    let connector = tcp.chain(TlsConnector { tls, config: OnceLock::new() });
    Agent::with_parts(
        config.http_status_as_error(false).max_redirects(0).build(),
        connector,
        DefaultResolver::default(),
    )
}

#[derive(Debug)]
struct TlsConnector {
    tls: Tls,
    /// Built on first use, because loading the system's certificates is slow.
    config: OnceLock<Result<Arc<ClientConfig>, &'static str>>,
}

impl<In: Transport> Connector<In> for TlsConnector {
    type Out = Either<In, Connection>;

    fn connect(&self, details: &ConnectionDetails, transport: Option<In>) -> Result<Option<Self::Out>, ureq::Error> {
        let transport = match transport {
            Some(transport) if details.needs_tls() => transport,
            plain => return Ok(plain.map(Either::A)),
        };
        let config =
            self.config.get_or_init(|| self.tls.client_config(true).map(Arc::new)).clone().map_err(ureq::Error::Tls)?;
        let host = details.uri.host().unwrap_or_default().trim_matches(['[', ']']).to_owned();
        let name = ServerName::try_from(host).map_err(|_| ureq::Error::Tls("the host name is invalid"))?;
        let socket = TransportAdapter::new(transport.boxed(), details.current_time.clone());
        let stream = StreamOwned::new(ClientConnection::new(config, name)?, socket);
        let buffers = LazyBuffers::new(details.config.input_buffer_size(), details.config.output_buffer_size());
        Ok(Some(Either::B(Connection { stream, buffers })))
    }
}

struct Connection {
    stream: StreamOwned<ClientConnection, TransportAdapter>,
    buffers: LazyBuffers,
}

impl std::fmt::Debug for Connection {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Connection")
    }
}

impl Transport for Connection {
    fn buffers(&mut self) -> &mut dyn Buffers {
        &mut self.buffers
    }

    fn transmit_output(&mut self, amount: usize, timeout: NextTimeout) -> Result<(), ureq::Error> {
        self.stream.sock.set_timeout(timeout);
        Ok(self.stream.write_all(&self.buffers.output()[..amount]).and_then(|()| self.stream.flush())?)
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, ureq::Error> {
        self.stream.sock.set_timeout(timeout);
        let amount = self.stream.read(self.buffers.input_append_buf())?;
        self.buffers.input_appended(amount);
        Ok(amount > 0)
    }

    fn is_open(&mut self) -> bool {
        self.stream.sock.get_mut().is_open()
    }

    fn is_tls(&self) -> bool {
        true
    }
}
