//! Opens an SSH connection, trying until the machine is up, and runs commands on it.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use russh::client::{self, ChannelOpenHandle, Handle, Msg};
use russh::keys::PublicKeyOrCertificate;
use russh::{Channel, ChannelMsg, Pty, kex};
use terrane_sys::socket::AsyncLocalStream;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::{Instant, sleep_until, timeout, timeout_at};

use super::settings::{Hop, Settings, host_and_port};
use super::shell::Platform;
use super::trust::Trust;
use crate::Output;
use crate::lines::Lines;

/// A machine that is still starting often drops packets, or accepts and then says nothing.
const DIAL_TIMEOUT: Duration = Duration::from_secs(15);
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(60);
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

/// A server that is silent for two minutes is taken to be gone.
const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(2);
const KEEPALIVES_MISSED: usize = 60;

/// A reason, to be used within a sentence.
pub type Failure = Box<dyn std::error::Error + Send + Sync>;

/// Answers what the server asks of us.
pub struct Client {
    trust: Trust,
    forwarded_agent: Option<PathBuf>,
}

impl client::Handler for Client {
    type Error = Failure;

    async fn check_server_key(&mut self, shown: &PublicKeyOrCertificate) -> Result<bool, Failure> {
        Ok(self.trust.check(shown).map(|()| true)?)
    }

    async fn server_channel_open_agent_forward(
        &mut self,
        channel: Channel<Msg>,
        reply: ChannelOpenHandle,
        _: &mut client::Session,
    ) -> Result<(), Failure> {
        if let Some(socket) = &self.forwarded_agent
            && let Ok(mut agent) = AsyncLocalStream::connect(socket).await
        {
            reply.accept().await;
            tokio::spawn(async move { tokio::io::copy_bidirectional(&mut channel.into_stream(), &mut agent).await });
        }
        Ok(())
    }
}

/// Dropping it hangs up, which ends a command that has a terminal.
pub struct Connection {
    server: Handle<Client>,
    _bastion: Option<Handle<Client>>,
    forwards_agent: bool,
    pub platform: Platform,
}

impl Connection {
    /// A refused login or a wrong host key is tried again too: a new machine gets its keys while it starts.
    pub async fn open(settings: &Settings<'_>, output: Output<'_>) -> Result<Connection, String> {
        let deadline = Instant::now() + settings.timeout;
        let (mut pause, mut last_failure) = (FIRST_PAUSE, Failure::from("it did not answer"));
        while Instant::now() < deadline {
            settings.describe().iter().for_each(|line| output(line));
            match timeout_at(deadline.min(Instant::now() + ATTEMPT_TIMEOUT), Connection::attempt(settings)).await {
                Ok(Ok(connection)) => {
                    output("Connected!");
                    return Ok(connection);
                }
                Ok(Err(failure)) => last_failure = failure,
                Err(_) => {}
            }
            sleep_until(deadline.min(Instant::now() + pause)).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
        let address = host_and_port(settings.target.host, settings.target.port);
        Err(format!("No SSH connection to {address} within the timeout of {:?}: {last_failure}.", settings.timeout))
    }

    async fn attempt(settings: &Settings<'_>) -> Result<Connection, Failure> {
        let (target, agent) = (&settings.target, settings.agent.as_ref().map(|agent| agent.socket.clone()));
        let forwards_agent = agent.is_some();
        let (server, _bastion) = match &settings.bastion {
            None => (log_in(settings, target, dial(settings, target).await?, agent).await?, None),
            Some(hop) => {
                let tunnel = async {
                    let bastion = log_in(settings, hop, dial(settings, hop).await?, None).await?;
                    let tunnel =
                        bastion.channel_open_direct_tcpip(target.host, target.port.into(), "0.0.0.0", 0).await?;
                    Ok::<_, Failure>((bastion, tunnel.into_stream()))
                };
                let at_bastion = |failure| format!("at the bastion {}: {failure}", host_and_port(hop.host, hop.port));
                let (bastion, tunnel) = tunnel.await.map_err(at_bastion)?;
                (log_in(settings, target, tunnel, agent).await?, Some(bastion))
            }
        };
        Ok(Connection { server, _bastion, forwards_agent, platform: settings.platform })
    }

    pub async fn start(&self, command: &str, is_script: bool) -> Result<Channel<Msg>, russh::Error> {
        let channel = self.server.channel_open_session().await?;
        if is_script && self.forwards_agent {
            channel.agent_forward(false).await?;
        }
        // `sudo` may insist on a terminal. Its size is the one that Terraform asks for.
        if is_script && self.platform == Platform::Unix {
            channel.request_pty(false, "xterm", 40, 80, 0, 0, &[(Pty::ECHO, 0)]).await?;
        }
        channel.exec(true, command).await?;
        Ok(channel)
    }

    /// An error is the rest of a sentence about the command.
    pub async fn execute(&self, command: &str, output: Output<'_>) -> Result<(), String> {
        let mut channel = self.start(command, true).await.map_err(|error| format!("could not be started: {error}."))?;
        let mut lines = Lines::new(output);
        let mut result = Err("lost its connection before it ended, as happens if it restarts the machine".into());
        while let Some(message) = lines.wait_for(channel.wait()).await {
            match message {
                ChannelMsg::Data { data } | ChannelMsg::ExtendedData { data, .. } => lines.push(&data),
                ChannelMsg::ExitStatus { exit_status: 0 } => result = Ok(()),
                ChannelMsg::ExitStatus { exit_status } => result = Err(format!("exited with status {exit_status}")),
                ChannelMsg::ExitSignal { signal_name, .. } => result = Err(format!("was ended by {signal_name:?}")),
                ChannelMsg::Failure => return Err("was not run: the server allows no commands.".into()),
                _ => {}
            }
        }
        let last_lines = lines.finish();
        result.map_err(|ending: String| format!("{ending}.{last_lines}"))
    }
}

async fn dial(settings: &Settings<'_>, hop: &Hop<'_>) -> Result<TcpStream, Failure> {
    let stream = async {
        match &settings.proxy {
            Some(proxy) => proxy.dial(hop.host, hop.port).await,
            None => Ok(TcpStream::connect((hop.host, hop.port)).await?),
        }
    };
    let stream = timeout(DIAL_TIMEOUT, stream).await.map_err(|_| "it did not answer")??;
    stream.set_nodelay(true)?;
    Ok(stream)
}

async fn log_in(
    settings: &Settings<'_>,
    hop: &Hop<'_>,
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    forwarded_agent: Option<PathBuf>,
) -> Result<Handle<Client>, Failure> {
    let mut config = client::Config::default();
    (config.keepalive_interval, config.keepalive_max) = (Some(KEEPALIVE_INTERVAL), KEEPALIVES_MISSED);
    config.preferred = hop.trust.algorithms();
    // Servers in FIPS mode may offer nothing else.
    config.preferred.kex.to_mut().extend([kex::ECDH_SHA2_NISTP256, kex::ECDH_SHA2_NISTP384, kex::ECDH_SHA2_NISTP521]);
    config.preferred.cipher.to_mut().push(russh::cipher::AES_128_GCM);
    let client = Client { trust: hop.trust.clone(), forwarded_agent };
    let mut server = client::connect_stream(Arc::new(config), stream, client).await?;
    hop.credentials.log_in(&mut server, settings.agent.as_ref()).await?;
    Ok(server)
}
