//! Calls of a provider's functions. Evaluation is synchronous, so they use a dedicated process and thread.

use std::collections::HashMap;
use std::sync::mpsc;

use bytes::Bytes;
use terrane_addr::ProviderSource;
use terrane_diagnostics::Diagnostic;
use terrane_provider::{FunctionError, FunctionSchema};
use terrane_value::Value;

use crate::codec;
use crate::session::{Session, Target};
use crate::wire::{self, Method};

type CallResult = Result<wire::FunctionResponse, Diagnostic>;

pub struct FunctionClient {
    requests: mpsc::Sender<Bytes>,
    responses: mpsc::Receiver<CallResult>,
    /// The protocol requires functions to be pure.
    results: HashMap<Bytes, Result<Value, FunctionError>>,
}

impl FunctionClient {
    pub fn start(source: ProviderSource, target: Target, needs_schema: bool) -> std::io::Result<FunctionClient> {
        let (requests, incoming) = mpsc::channel();
        let (outgoing, responses) = mpsc::channel();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_io().enable_time().build()?;
        std::thread::Builder::new().spawn(move || {
            let session = runtime.block_on(Session::open(&source, target, needs_schema));
            incoming.iter().try_for_each(|request| {
                let call =
                    async { session.as_ref().map_err(Clone::clone)?.exchange(Method::CallFunction, request).await };
                outgoing.send(runtime.block_on(call)).ok()
            })
        })?;
        Ok(FunctionClient { requests, responses, results: HashMap::new() })
    }

    pub fn call(&mut self, name: &str, schema: &FunctionSchema, arguments: &[Value]) -> Result<Value, FunctionError> {
        let request =
            wire::frame(&wire::FunctionRequest { name: name.into(), arguments: encode_arguments(schema, arguments)? });
        if let Some(result) = self.results.get(&request) {
            return result.clone();
        }
        let received = self.requests.send(request.clone()).ok().and_then(|()| self.responses.recv().ok());
        let response = received.ok_or_else(|| FunctionError::new("the provider is no longer running"))??;
        let result = match response.error {
            Some(error) => {
                let argument = error.argument.and_then(|index| usize::try_from(index).ok());
                Err(FunctionError { message: error.text, argument: argument.filter(|index| *index < arguments.len()) })
            }
            None => codec::decode(response.result, &schema.returns).map_err(|error| {
                FunctionError::new(format!("the provider's result is not of its declared type: {error}"))
            }),
        };
        self.results.entry(request).or_insert(result).clone()
    }
}

fn encode_arguments(schema: &FunctionSchema, arguments: &[Value]) -> Result<Vec<wire::DynamicValue>, FunctionError> {
    let encode = |(index, argument)| {
        let invalid = |message| FunctionError { message, argument: Some(index) };
        let parameter = schema.parameters.get(index).or(schema.variadic.as_ref());
        let parameter = parameter.ok_or_else(|| invalid("too many arguments".into()))?;
        codec::encode(argument, &parameter.ty).map_err(|error| invalid(error.to_string()))
    };
    arguments.iter().enumerate().map(encode).collect()
}
