//! A loopback server for the `http` backend, with one state and its lock.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};

#[derive(Default)]
pub struct Storage {
    pub state: Vec<u8>,
    /// The lock record that the holder sent.
    pub lock_info: Option<Vec<u8>>,
    pub rejects_writes: bool,
    pub accepted_write_count: usize,
    pub rejected_write_count: usize,
}

impl Storage {
    fn handle_request(&mut self, method: &str, body: Vec<u8>) -> (u16, Vec<u8>) {
        match method {
            "GET" => return (200, self.state.clone()),
            "POST" if self.rejects_writes => {
                self.rejected_write_count += 1;
                return (403, Vec::new());
            }
            "POST" => {
                self.accepted_write_count += 1;
                self.state = body;
            }
            "LOCK" => match &self.lock_info {
                Some(holder) => return (423, holder.clone()),
                None => self.lock_info = Some(body),
            },
            "UNLOCK" => self.lock_info = None,
            _ => return (405, Vec::new()),
        }
        (200, Vec::new())
    }
}

pub struct StateServer {
    pub address: SocketAddr,
    storage: Arc<Mutex<Storage>>,
    thread: Option<std::thread::JoinHandle<()>>,
}

const SHUTDOWN_METHOD: &str = "SHUTDOWN";

/// Returns the request's method.
fn serve_connection(stream: TcpStream, storage: &Mutex<Storage>) -> io::Result<String> {
    let mut reader = BufReader::new(stream);
    let head: Vec<_> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let method = head.first().and_then(|line| line.split(' ').next()).unwrap_or_default();
    if method != SHUTDOWN_METHOD {
        let length = head.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
        let mut body = vec![0; length.unwrap_or(0)];
        reader.read_exact(&mut body)?;
        let (status, body) = storage.lock().unwrap().handle_request(method, body);
        let head = format!("HTTP/1.1 {status} Status\r\nconnection: close\r\ncontent-length: {}\r\n\r\n", body.len());
        reader.get_mut().write_all(&[head.as_bytes(), &body].concat())?;
    }
    Ok(method.into())
}

impl StateServer {
    pub fn start() -> StateServer {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let storage = Arc::new(Mutex::default());
        let shared_storage = Arc::clone(&storage);
        let thread = std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                // An error means that the client was killed during its request.
                if serve_connection(stream, &shared_storage).is_ok_and(|method| method == SHUTDOWN_METHOD) {
                    return;
                }
            }
        });
        StateServer { address, storage, thread: Some(thread) }
    }

    pub fn lock_storage(&self) -> MutexGuard<'_, Storage> {
        self.storage.lock().unwrap()
    }
}

impl Drop for StateServer {
    fn drop(&mut self) {
        writeln!(TcpStream::connect(self.address).unwrap(), "{SHUTDOWN_METHOD}").unwrap();
        self.thread.take().unwrap().join().unwrap();
    }
}
