//! Functions of files, paths and templates.

mod glob;
mod paths;

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::path::PathBuf;

use terrane_eval::{CallContext, Function, FunctionError, FunctionResult, Param, TypeSpec};
use terrane_value::{MAX_SIZE, Type, Value};

use crate::args::{Args, any, failure, string, textual};
use crate::encoding::encode_base64;

pub const PATH: &[Param] = &[string("path")];

pub static FUNCTIONS: &[Function] = &[
    textual("abspath", PATH, abspath),
    textual("basename", PATH, |_, args| Ok(paths::base(args.text(0)).into())),
    textual("dirname", PATH, |_, args| Ok(Value::string(paths::parent(args.text(0))))),
    textual("file", PATH, |call, args| read_text(call, args.text(0)).map(Value::string)).reading_files(),
    textual("filebase64", PATH, |call, args| encode_base64(read(call, args.text(0))?)).reading_files(),
    textual("pathexpand", PATH, |_, args| expand_home(args.text(0)).map(Value::string)),
    Function::new("fileexists", PATH, TypeSpec::Bool, fileexists).never_null().reading_files(),
    Function::new("fileset", &[string("path"), string("pattern")], TypeSpec::Set(&TypeSpec::String), fileset)
        .never_null()
        .reading_files(),
    Function::new("templatefile", &[string("path"), any("vars")], TypeSpec::Dynamic, |call, args| {
        call.render_template(args.text(0), &read_text(call, args.text(0))?, &args[1])
    })
    .reading_files(),
    Function::new("templatestring", &[string("template"), any("vars")], TypeSpec::Dynamic, |call, args| {
        call.render_template("<template>", args.text(0), &args[1])
    })
    .described_as(TypeSpec::String),
];

fn expand_home(path: &str) -> FunctionResult<String> {
    let Some(rest) = path.strip_prefix('~') else { return Ok(path.to_owned()) };
    if !rest.is_empty() && !rest.starts_with(['/', '\\']) {
        return Err(failure("`~` can only stand for the current user's home directory"));
    }
    let home = std::env::home_dir().ok_or_else(|| failure("there is no home directory for `~`; set HOME"))?;
    Ok(paths::join(&home.to_string_lossy(), rest))
}

/// `..` is resolved in the text, before any link is followed, as it is in the peers.
fn locate(call: &CallContext, path: &str) -> FunctionResult<PathBuf> {
    Ok(call.context.base_dir.join(paths::clean(&expand_home(path)?)))
}

/// Writes a file's content to `sink`, unless there are more than `limit` bytes of it.
pub fn copy(call: &CallContext, path: &str, sink: &mut impl Write, limit: u64) -> FunctionResult<()> {
    let unreadable = |error: io::Error| {
        let message = match error.kind() {
            ErrorKind::NotFound => format!(
                "there is no file at {path:?}. Files are read before anything is applied, so take the content of one \
                 that a resource creates from that resource's attributes"
            ),
            _ => format!("{path:?} cannot be read: {error}"),
        };
        FunctionError::argument(0, message)
    };
    let file = File::open(locate(call, path)?).map_err(unreadable)?;
    let metadata = file.metadata().map_err(unreadable)?;
    // A device or a pipe may never end.
    let limit = if metadata.is_file() { limit } else { limit.min(MAX_SIZE) };
    if metadata.len() > limit || io::copy(&mut file.take(limit.saturating_add(1)), sink).map_err(unreadable)? > limit {
        return Err(FunctionError::limit(format!("the file is larger than {} MiB", limit >> 20)));
    }
    Ok(())
}

fn read(call: &CallContext, path: &str) -> FunctionResult<Vec<u8>> {
    let mut bytes = Vec::new();
    copy(call, path, &mut bytes, MAX_SIZE).map(|()| bytes)
}

fn read_text(call: &CallContext, path: &str) -> FunctionResult<String> {
    String::from_utf8(read(call, path)?).map_err(|_| {
        FunctionError::new(format!("{path:?} is not UTF-8 text; save it as UTF-8, or read its bytes with filebase64()"))
    })
}

fn abspath(call: &CallContext, args: &[Value]) -> FunctionResult {
    let absolute = std::path::absolute(call.context.base_dir.join(paths::clean(args.text(0))));
    let absolute =
        absolute.map_err(|error| FunctionError::new(format!("the working directory is unknown: {error}")))?;
    Ok(Value::string(paths::clean(&absolute.to_string_lossy())))
}

fn fileexists(call: &CallContext, args: &[Value]) -> FunctionResult {
    let path = args.text(0);
    let problem = match locate(call, path)?.metadata() {
        Ok(metadata) if metadata.is_file() => return Ok(Value::bool(true)),
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Value::bool(false)),
        Ok(metadata) if metadata.is_dir() => "is a directory, not a file".to_owned(),
        Ok(_) => "is a device, pipe or socket, not a regular file".to_owned(),
        Err(error) => format!("cannot be examined: {error}"),
    };
    Err(FunctionError::new(format!("{path:?} {problem}")))
}

fn fileset(call: &CallContext, args: &[Value]) -> FunctionResult {
    let directory = paths::clean(args.text(0));
    let found = glob::find(&call.context.base_dir, &paths::join(&directory, args.text(1)))
        .map_err(|error| FunctionError::new(format!("the pattern is not valid: {error}")).public())?;
    Ok(Value::set(Type::String, found.iter().map(|path| Value::string(paths::relative(&directory, path))).collect()))
}
