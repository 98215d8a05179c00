//! Uploads by the protocol of `scp -t`, which needs no sftp subsystem on the server.

use std::collections::VecDeque;
use std::ffi::OsStr;
use std::io::Read;
use std::path::Path;

use russh::client::Msg;
use russh::{Channel, ChannelMsg};

use super::connect::{Connection, Failure};

/// As in Terraform, local modes are not copied.
pub const FILE_MODE: &str = "0644";
pub const SCRIPT_MODE: &str = "0700";
const DIR_MODE: &str = "0755";

const CHUNK_BYTES: u64 = 256 << 10;
const MAX_MESSAGE_BYTES: usize = 4 << 10;

/// Links are followed, and may form a loop.
const MAX_DEPTH: usize = 100;

#[derive(Clone, Copy)]
pub enum Content<'a> {
    Bytes(&'a [u8]),
    File(&'a Path),
}

pub async fn upload_file(connection: &Connection, content: Content<'_>, to: &str, mode: &str) -> Result<(), String> {
    let (dir, name) = connection.platform.split(to);
    // Without -d, a missing directory would become a file with this content. With a final slash that is what is meant.
    let flags = if to.ends_with('/') { "-t" } else { "-dt" };
    let upload = async {
        let mut sink = Sink::open(connection, flags, dir).await?;
        sink.file(mode, name.as_ref(), content).await?;
        sink.close().await
    };
    upload.await.map_err(|failure| explain(to, failure))
}

/// Sends `dir` itself, or only what it holds.
pub async fn upload_dir(connection: &Connection, dir: &Path, contents_only: bool, to: &str) -> Result<(), String> {
    let name = dir.file_name().filter(|_| !contents_only && !dir.as_os_str().as_encoded_bytes().ends_with(b"/."));
    let upload = async {
        let mut sink = Sink::open(connection, if name.is_some() { "-rt" } else { "-rdt" }, to).await?;
        sink.dir(name, dir, 0).await?;
        sink.close().await
    };
    upload.await.map_err(|failure| explain(to, failure))
}

fn explain(destination: &str, failure: Failure) -> String {
    format!("Cannot upload to \"{destination}\": {failure}.")
}

/// The remote `scp`. It answers each record with a zero byte, or with another byte and a line that says what is wrong.
struct Sink {
    channel: Channel<Msg>,
    answers: VecDeque<u8>,
    stderr: Vec<u8>,
    status: Option<u32>,
}

impl Sink {
    async fn open(connection: &Connection, flags: &str, target: &str) -> Result<Sink, Failure> {
        let channel = connection.start(&format!("scp {flags} {}", connection.platform.quote(target)), false).await?;
        let mut sink = Sink { channel, answers: VecDeque::new(), stderr: Vec::new(), status: None };
        sink.confirmation().await?;
        Ok(sink)
    }

    /// `None` at the end.
    async fn next_byte(&mut self) -> Option<u8> {
        while self.answers.is_empty() {
            match self.channel.wait().await? {
                ChannelMsg::Data { data } => self.answers.extend(&data[..]),
                ChannelMsg::ExtendedData { data, .. } if self.stderr.len() < MAX_MESSAGE_BYTES => {
                    self.stderr.extend(&data[..])
                }
                ChannelMsg::ExitStatus { exit_status } => self.status = Some(exit_status),
                ChannelMsg::Failure => return None,
                _ => {}
            }
        }
        self.answers.pop_front()
    }

    async fn confirmation(&mut self) -> Result<(), Failure> {
        let (mut message, prefix) = match self.next_byte().await {
            Some(0) => return Ok(()),
            Some(1 | 2) => (Vec::new(), ""),
            Some(other) => (vec![other], "the remote shell printed this where only scp may speak: "),
            None if self.status == Some(127) => return Err("the remote machine has no `scp` program".into()),
            None => return Err(format!("scp ended early {}", String::from_utf8_lossy(&self.stderr)).trim().into()),
        };
        while let Some(byte) = self.next_byte().await.filter(|byte| *byte != b'\n' && message.len() < MAX_MESSAGE_BYTES)
        {
            message.push(byte);
        }
        Err(format!("{prefix}{}", String::from_utf8_lossy(&message)).into())
    }

    async fn send(&mut self, record: Vec<u8>) -> Result<(), Failure> {
        // If scp has gone, its last answer says more than the failure to write.
        let _ = self.channel.data_bytes(record).await;
        self.confirmation().await
    }

    async fn announce(&mut self, header: String, name: &OsStr) -> Result<(), Failure> {
        if name.as_encoded_bytes().contains(&b'\n') {
            return Err(format!("scp cannot send the name {name:?}, which has a line break").into());
        }
        self.send([header.as_bytes(), b" ", name.as_encoded_bytes(), b"\n"].concat()).await
    }

    async fn file(&mut self, mode: &str, name: &OsStr, content: Content<'_>) -> Result<(), Failure> {
        let (length, mut reader): (u64, Box<dyn Read>) = match content {
            Content::Bytes(bytes) => (bytes.len() as u64, Box::new(bytes)),
            Content::File(path) => match fs_err::metadata(path)? {
                metadata if metadata.is_file() => (metadata.len(), Box::new(fs_err::File::open(path)?)),
                _ => return Err(format!("`{}` is not a regular file", path.display()).into()),
            },
        };
        self.announce(format!("C{mode} {length}"), name).await?;
        for start in (0..length).step_by(CHUNK_BYTES as usize) {
            let mut chunk = vec![0; CHUNK_BYTES.min(length - start) as usize];
            reader.read_exact(&mut chunk)?;
            self.channel.data_bytes(chunk).await?;
        }
        self.send(vec![0]).await
    }

    async fn dir(&mut self, name: Option<&OsStr>, dir: &Path, depth: usize) -> Result<(), Failure> {
        if depth > MAX_DEPTH {
            return Err(format!("the source is more than {MAX_DEPTH} directories deep").into());
        }
        let entries = fs_err::read_dir(dir)?.map(|entry| entry.map(|entry| entry.file_name()));
        let mut entries = entries.collect::<Result<Vec<_>, _>>()?;
        entries.sort();
        if let Some(name) = name {
            self.announce(format!("D{DIR_MODE} 0"), name).await?;
        }
        for entry in entries {
            let path = dir.join(&entry);
            if path.is_dir() {
                Box::pin(self.dir(Some(&entry), &path, depth + 1)).await?;
            } else {
                self.file(FILE_MODE, &entry, Content::File(&path)).await?;
            }
        }
        if name.is_some() { self.send(b"E\n".into()).await } else { Ok(()) }
    }

    /// Waits for scp to exit, because a script cannot run while it is open for writing.
    async fn close(mut self) -> Result<(), Failure> {
        self.channel.eof().await?;
        while self.next_byte().await.is_some() {}
        match self.status {
            Some(status @ 1..) => Err(format!("scp exited with status {status}").into()),
            _ => Ok(()),
        }
    }
}
