//! A scripted HTTP server on loopback, for tests.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::mpsc::{Receiver, Sender, channel};

use serde_json::Value as Json;
use terrane_value::Value;

use crate::{Arguments, Environment};

pub struct MockServer {
    /// Has no path.
    pub url: String,
    requests: Receiver<String>,
}

impl MockServer {
    /// Sends `responses` in order. Each is a status with optional header lines, and a body.
    pub fn serve(responses: &[(&str, &str)]) -> MockServer {
        let listener = TcpListener::bind("127.0.0.1:0").expect("loopback has a free port");
        let url = format!("http://{}", listener.local_addr().expect("it is bound"));
        let render = |(status, body): &(&str, &str)| {
            format!("HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}", body.len())
        };
        let responses: Vec<_> = responses.iter().map(render).collect();
        let (log, requests) = channel();
        std::thread::spawn(move || responses.iter().try_for_each(|response| serve_request(&listener, response, &log)));
        MockServer { url, requests }
    }

    /// Responds with status 200 and each of `bodies` in order.
    pub fn ok(bodies: &[&str]) -> MockServer {
        MockServer::serve(&bodies.iter().map(|body| ("200 OK", *body)).collect::<Vec<_>>())
    }

    /// The head and body of each request since the last call.
    pub fn requests(&self) -> Vec<String> {
        self.requests.try_iter().collect()
    }

    /// Asserts that there was one request for each list, and that it held each text in the list.
    #[track_caller]
    pub fn expect(&self, expected: &[&[&str]]) {
        let requests = self.requests();
        assert_eq!(requests.len(), expected.len(), "{requests:#?}");
        for (request, texts) in requests.iter().zip(expected) {
            for text in *texts {
                assert!(request.contains(text), "no {text:?} in:\n{request}");
            }
        }
    }
}

fn serve_request(listener: &TcpListener, response: &str, log: &Sender<String>) -> io::Result<()> {
    let mut stream = BufReader::new(listener.accept()?.0);
    let lines: Vec<_> = stream.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length = lines.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    stream.read_exact(&mut body)?;
    log.send(format!("{}\n\n{}", lines.join("\n"), String::from_utf8_lossy(&body))).map_err(io::Error::other)?;
    stream.get_mut().write_all(response.as_bytes())
}

/// Builds arguments whose environment has only `variables`.
pub fn arguments(config: Json, variables: &[(&str, &str)]) -> Arguments {
    Arguments::new(value(&config), Environment::only(variables))
}

fn value(json: &Json) -> Value {
    match json {
        Json::Object(members) => Value::object(members.iter().map(|(name, json)| (name.as_str().into(), value(json)))),
        Json::Array(elements) => Value::tuple(elements.iter().map(value).collect()),
        Json::String(text) => Value::string(text.as_str()),
        other => Value::string(other.to_string()),
    }
}
