//! The gRPC server. Each connection is a provider of its own, with its own configuration.

use std::io;
use std::os::unix::net::UnixListener;
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use h2::RecvStream;
use h2::server::SendResponse;
use http::{HeaderMap, HeaderValue, Request, Response};
use tempfile::TempDir;
use terrane_plugin::wire::{self, Method, Protocol};
use tokio::net::UnixStream;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Notify;

use crate::Interceptor;
use crate::calls::{Answer, Provider};

const UNIMPLEMENTED: u32 = 12;
const INTERNAL: u32 = 13;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SchemaRule {
    Optional,
    Required,
    /// Declared optional, but required.
    Trap,
}

#[derive(Clone, Copy, Debug)]
pub struct Switches {
    pub protocol: Protocol,
    pub schema_rule: SchemaRule,
    pub leaked_bytes: usize,
}

impl Default for Switches {
    fn default() -> Switches {
        Switches { protocol: Protocol::V6, schema_rule: SchemaRule::Optional, leaked_bytes: 0 }
    }
}

struct Server {
    switches: Switches,
    /// In a test's process, dying only closes the connection.
    owns_process: bool,
    interceptor: Option<Arc<dyn Interceptor>>,
    shutdown: Notify,
}

fn listen(dir: &TempDir) -> io::Result<(UnixListener, PathBuf)> {
    let path = dir.path().join("socket");
    let listener = UnixListener::bind(&path)?;
    listener.set_nonblocking(true)?;
    Ok((listener, path))
}

/// Announces itself on stdout and serves until it is shut down. It offers no TLS, so Terraform and OpenTofu need
/// `TF_DISABLE_PLUGIN_TLS=1`.
pub fn serve_as_plugin(switches: Switches) -> io::Result<()> {
    let dir = tempfile::tempdir_in(std::env::var_os("PLUGIN_UNIX_SOCKET_DIR").unwrap_or("/tmp".into()))?;
    let (listener, path) = listen(&dir)?;
    println!("1|{}|unix|{}|grpc|", switches.protocol as u8, path.display());
    Arc::new(Server { switches, owns_process: true, interceptor: None, shutdown: Notify::new() }).serve(listener)
}

/// The provider on a thread of this process, until this is dropped.
pub struct Background {
    server: Arc<Server>,
    socket: PathBuf,
    _dir: TempDir,
}

impl Background {
    pub fn start(switches: Switches) -> io::Result<Background> {
        Background::start_with_interceptor(switches, None)
    }

    pub fn start_with_interceptor(
        switches: Switches,
        interceptor: Option<Arc<dyn Interceptor>>,
    ) -> io::Result<Background> {
        let dir = tempfile::tempdir_in("/tmp")?;
        let (listener, socket) = listen(&dir)?;
        let server = Arc::new(Server { switches, owns_process: false, interceptor, shutdown: Notify::new() });
        let serving = server.clone();
        std::thread::spawn(move || serving.serve(listener));
        Ok(Background { server, socket, _dir: dir })
    }

    /// A value for `TF_REATTACH_PROVIDERS` or `Location::parse_reattach` that makes this `hashicorp/test`.
    pub fn reattach_json(&self) -> String {
        let (version, pid) = (self.server.switches.protocol as u8, std::process::id());
        let address = format!(r#"{{"Network":"unix","String":{:?}}}"#, self.socket);
        let entry =
            format!(r#"{{"Protocol":"grpc","ProtocolVersion":{version},"Pid":{pid},"Test":true,"Addr":{address}}}"#);
        format!(r#"{{"hashicorp/test":{entry}}}"#)
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        self.server.shutdown.notify_one();
    }
}

impl Server {
    fn serve(self: Arc<Self>, listener: UnixListener) -> io::Result<()> {
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
            let listener = tokio::net::UnixListener::from_std(listener)?;
            // Providers ignore Ctrl-C.
            let _interrupts = self.owns_process.then(|| signal(SignalKind::interrupt()));
            loop {
                tokio::select! {
                    accepted = listener.accept() => drop(tokio::spawn(self.clone().converse(accepted?.0))),
                    () = self.shutdown.notified() => return Ok(()),
                }
            }
        })
    }

    async fn converse(self: Arc<Self>, stream: UnixStream) -> Option<()> {
        let mut connection = h2::server::handshake(stream).await.ok()?;
        let provider = Arc::new(Provider::new(self.switches, self.interceptor.clone()));
        let died = Arc::new(Notify::new());
        loop {
            let (request, respond) = tokio::select! {
                accepted = connection.accept() => accepted?.ok()?,
                () = died.notified() => return None,
            };
            tokio::spawn(self.clone().handle(provider.clone(), died.clone(), request, respond));
        }
    }

    async fn handle(
        self: Arc<Self>,
        provider: Arc<Provider>,
        died: Arc<Notify>,
        request: Request<RecvStream>,
        respond: SendResponse<Bytes>,
    ) -> Result<(), h2::Error> {
        let (head, mut body) = request.into_parts();
        let mut message = Vec::new();
        while let Some(chunk) = body.data().await.transpose()? {
            body.flow_control().release_capacity(chunk.len())?;
            message.extend_from_slice(&chunk);
        }
        if head.uri.path() == wire::SHUTDOWN_PATH && self.owns_process {
            self.shutdown.notify_one();
            return Ok(());
        }
        std::hint::black_box(vec![1u8; self.switches.leaked_bytes].leak());
        let Some(&method) = Method::ALL.iter().find(|method| method.path(self.switches.protocol) == head.uri.path())
        else {
            return send(respond, None, UNIMPLEMENTED);
        };
        match provider.answer(method, message.get(wire::FRAME_HEADER..).unwrap_or_default()).await {
            Ok(Answer::Framed(reply)) => send(respond, Some(reply), 0),
            Ok(Answer::Death) if self.owns_process => {
                eprintln!("panic: the test provider was told to die\n\ngoroutine 1 [running]:");
                std::process::exit(2)
            }
            Ok(Answer::Death) => {
                died.notify_one();
                Ok(())
            }
            Err(error) => {
                eprintln!("{method:?}: {error}");
                send(respond, None, INTERNAL)
            }
        }
    }
}

fn send(mut respond: SendResponse<Bytes>, reply: Option<Bytes>, status: u32) -> Result<(), h2::Error> {
    let mut head = Response::new(());
    head.headers_mut().insert("content-type", HeaderValue::from_static("application/grpc"));
    let mut stream = respond.send_response(head, false)?;
    if let Some(reply) = reply {
        stream.send_data(reply, false)?;
    }
    let mut trailers = HeaderMap::new();
    trailers.insert("grpc-status", status.into());
    stream.send_trailers(trailers)
}
