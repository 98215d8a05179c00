//! Spawns and terminates provider processes, neither of which needs an async runtime, and reads their handshake.

use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, Weak};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use terrane_sys::process::{configure_signals, kill_process_tree, read_resident_bytes};
use terrane_sys::socket::{SocketDirectory, create_socket_directory};
use tokio::sync::watch;

use crate::endpoint::{Endpoint, parse_handshake};
use crate::grpc::{Address, Channel};
use crate::output_tail::OutputTail;
use crate::wire;

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_HANDSHAKE_BYTES: u64 = 16 << 10;

/// The time between the shutdown request and `SIGKILL`.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(1);
const EXIT_POLL_INTERVAL: Duration = Duration::from_micros(250);

/// Tracks every process of a run, so that none outlives it.
#[derive(Default)]
pub struct Supervisor {
    socket_directory: Mutex<Option<SocketDirectory>>,
    processes: Mutex<Vec<Weak<Process>>>,
    shutdown_threads: Mutex<Vec<JoinHandle<()>>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Supervisor {
    /// The process lives no longer than the calling thread.
    pub fn spawn(self: &Arc<Self>, executable: &Path, type_name: &str) -> io::Result<Arc<Process>> {
        let mut child = build_command(executable, type_name, &self.ensure_socket_directory()?).spawn()?;
        let (stdout, stderr) = (child.stdout.take(), child.stderr.take());
        let (handshake_sender, handshake) = watch::channel(None);
        let (stderr_sender, stderr_closed) = watch::channel(());
        let process = Arc::new(Process {
            executable: executable.into(),
            type_name: type_name.into(),
            child: Mutex::new(Some(child)),
            handshake,
            stderr_closed,
            endpoint: OnceLock::new(),
            tail: Arc::default(),
            supervisor: self.clone(),
        });
        let tail = process.tail.clone();
        std::thread::Builder::new().spawn(move || stdout.map(|stdout| read_stdout(stdout, handshake_sender, &tail)))?;
        let tail = process.tail.clone();
        std::thread::Builder::new().spawn(move || {
            if let Some(stderr) = stderr {
                tail.drain(stderr);
            }
            drop(stderr_sender);
        })?;
        lock(&self.processes).push(Arc::downgrade(&process));
        Ok(process)
    }

    /// The sockets have no TLS, so only this user may enter their directory.
    fn ensure_socket_directory(&self) -> io::Result<PathBuf> {
        let mut directory = lock(&self.socket_directory);
        if let Some(directory) = &*directory {
            return Ok(directory.path().into());
        }
        Ok(directory.insert(create_socket_directory("terrane")?).path().into())
    }

    /// Kills every process without a shutdown request, before an immediate exit.
    pub fn kill_all(&self) {
        let processes: Vec<_> = lock(&self.processes).iter().filter_map(Weak::upgrade).collect();
        for mut child in processes.iter().filter_map(|process| lock(&process.child).take()) {
            kill_process_tree(&mut child);
        }
        lock(&self.socket_directory).take();
    }

    pub fn terminate_all(&self) {
        let processes = std::mem::take(&mut *lock(&self.processes));
        for process in processes.iter().filter_map(Weak::upgrade) {
            process.terminate();
        }
        let shutdown_threads = std::mem::take(&mut *lock(&self.shutdown_threads));
        for thread in shutdown_threads {
            let _ = thread.join();
        }
        lock(&self.socket_directory).take();
    }
}

fn build_command(executable: &Path, type_name: &str, socket_directory: &Path) -> Command {
    let mut command = Command::new(executable);
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command.env(wire::MAGIC_COOKIE.0, wire::MAGIC_COOKIE.1).env("PLUGIN_PROTOCOL_VERSIONS", "5,6");
    command.env("PLUGIN_UNIX_SOCKET_DIR", socket_directory).env_remove("PLUGIN_CLIENT_CERT");

    let is_set = |name: &str| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    let log_variable = format!("TF_LOG_PROVIDER_{}", type_name.to_uppercase().replace('-', "_"));
    // By default providers log at trace level, which is most of the cost of a small call.
    let mut defaults = vec![("GOGC", "400")];
    if !is_set("TF_LOG") && !is_set("TF_LOG_PROVIDER") {
        defaults.extend([("TF_LOG_SDK", "off"), (log_variable.as_str(), "off")]);
    }
    command.envs(defaults.into_iter().filter(|(name, _)| !is_set(name)));
    configure_signals(&mut command);
    command
}

fn read_stdout(stdout: ChildStdout, handshake_sender: watch::Sender<Option<String>>, tail: &OutputTail) {
    let (mut stdout, mut line) = (BufReader::new(stdout), Vec::new());
    let _ = stdout.by_ref().take(MAX_HANDSHAKE_BYTES).read_until(b'\n', &mut line);
    handshake_sender.send_replace(Some(String::from_utf8_lossy(&line).trim().into()));
    tail.drain(stdout);
}

/// Dropping it terminates the process in the background.
pub struct Process {
    executable: PathBuf,
    type_name: String,
    child: Mutex<Option<Child>>,
    handshake: watch::Receiver<Option<String>>,
    /// Closes with the process's stderr.
    stderr_closed: watch::Receiver<()>,
    /// Set once the handshake has been read.
    endpoint: OnceLock<Endpoint>,
    pub tail: Arc<OutputTail>,
    supervisor: Arc<Supervisor>,
}

impl Process {
    pub fn spawn_another(&self) -> io::Result<Arc<Process>> {
        self.supervisor.spawn(&self.executable, &self.type_name)
    }

    pub async fn wait_for_endpoint(&self) -> Result<Endpoint, String> {
        let mut handshake = self.handshake.clone();
        let line = match tokio::time::timeout(HANDSHAKE_TIMEOUT, handshake.wait_for(Option::is_some)).await {
            Ok(line) => line.ok().and_then(|line| line.clone()).unwrap_or_default(),
            Err(_) => return Err(format!("it was not ready after {} seconds", HANDSHAKE_TIMEOUT.as_secs())),
        };
        let endpoint = parse_handshake(&line)?;
        Ok(self.endpoint.get_or_init(|| endpoint).clone())
    }

    /// Describes the exit status and the last output of a process that has stopped responding.
    pub async fn describe_exit(&self) -> String {
        let deadline = tokio::time::Instant::now() + SHUTDOWN_TIMEOUT;
        let _ = tokio::time::timeout_at(deadline, self.stderr_closed.clone().changed()).await;
        let status = loop {
            let status = lock(&self.child).as_mut().and_then(|child| child.try_wait().ok().flatten());
            if status.is_some() || tokio::time::Instant::now() >= deadline {
                break status;
            }
            tokio::time::sleep(EXIT_POLL_INTERVAL).await;
        };
        let mut text = status.map(|status| format!(" Its process ended with {status}.")).unwrap_or_default();
        let excerpt = self.tail.excerpt();
        if !excerpt.is_empty() {
            text += &format!("\n\nIt printed:\n\n{excerpt}");
        }
        text
    }

    pub fn resident_bytes(&self) -> Option<u64> {
        read_resident_bytes(lock(&self.child).as_ref()?.id())
    }

    fn terminate(&self) {
        let Some(mut child) = lock(&self.child).take() else { return };
        let endpoint = self.endpoint.get().cloned();
        let thread = std::thread::Builder::new().spawn(move || {
            // An unused process has nothing to clean up.
            if let Some(endpoint) = endpoint {
                request_shutdown(&mut child, &endpoint.address);
            }
            kill_process_tree(&mut child);
        });
        lock(&self.supervisor.shutdown_threads).extend(thread);
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.terminate();
    }
}

/// Uses a separate connection, because the engine's runtime may be blocked or dropped.
fn request_shutdown(child: &mut Child, address: &Address) {
    let deadline = Instant::now() + SHUTDOWN_TIMEOUT;
    let Ok(runtime) = tokio::runtime::Builder::new_current_thread().enable_io().enable_time().build() else { return };
    // A provider closes the connection instead of responding.
    let request = async { Channel::connect(address).await?.call(wire::SHUTDOWN_PATH, wire::frame(&())).await };
    let _ = runtime.block_on(async { tokio::time::timeout(SHUTDOWN_TIMEOUT, request).await });
    while matches!(child.try_wait(), Ok(None)) && Instant::now() < deadline {
        std::thread::sleep(EXIT_POLL_INTERVAL);
    }
}
