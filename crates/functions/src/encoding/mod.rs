//! Functions that encode and decode text.

mod charset;
mod code_pages;
mod csv;
mod json_size;

use std::io::{self, Read};

use base64::Engine;
use base64::engine::general_purpose::{GeneralPurpose, PAD, STANDARD};
use charset::Charset;
pub use json_size::check_encoded_size;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use terrane_eval::{CallContext, Function, FunctionError, FunctionResult, TypeSpec};
use terrane_value::{MAX_SIZE, Refinements, Type, Value, json};

use crate::args::{Args, anything, bad_argument, failure, string, textual};
use crate::size_limit::{MAX_SINGLE_PASS_BYTES, build_string, check_size};
use crate::strings::STR;
use crate::{gzip, yaml};

pub static FUNCTIONS: &[Function] = &[
    textual("base64decode", STR, |_, args| utf8(decode_base64(args.text(0)).map_err(failure)?)),
    textual("base64encode", STR, |_, args| encode_base64(args.text(0))),
    textual("base64gunzip", STR, base64gunzip),
    textual("base64gzip", STR, |_, args| Ok(base64(gzip::compress(args.text(0).as_bytes())))),
    Function::new("csvdecode", STR, TypeSpec::Dynamic, |_, args| {
        csv::check_decoded_size(args.text(0))?;
        csv::decode(args.text(0))
            .map_err(|error| FunctionError::new(format!("the text is not valid CSV: {error}")).public())
    }),
    Function::new("jsondecode", &[string("str").allow_unknown()], TypeSpec::Dynamic, jsondecode),
    textual("jsonencode", &[anything("val")], jsonencode),
    textual("textdecodebase64", &[string("source"), string("encoding")], textdecodebase64),
    textual("textencodebase64", &[string("string"), string("encoding")], |_, args| {
        let bytes = charset(args)?.encode(args.text(0));
        encode_base64(bytes.ok_or_else(|| bad_argument(0, "it has a character that the encoding lacks"))?)
    }),
    textual("urldecode", STR, urldecode),
    textual("urlencode", STR, urlencode),
    Function::new("yamldecode", &[string("src")], TypeSpec::Dynamic, |_, args| yaml::decode(args.text(0))),
    Function::new("yamlencode", &[anything("value")], TypeSpec::String, |_, args| {
        if args[0].is_wholly_known() { yaml::emit(&args[0]) } else { Ok(Value::unknown(Type::String)) }
    }),
];

pub fn base64(bytes: impl AsRef<[u8]>) -> Value {
    Value::string(STANDARD.encode(bytes))
}

/// Like [`base64`], for input of any length.
pub fn encode_base64(bytes: impl AsRef<[u8]>) -> FunctionResult {
    check_size(bytes.as_ref().len().div_ceil(3) * 4)?;
    Ok(base64(bytes))
}

/// Line breaks and the unused bits of the last character are ignored.
pub fn decode_base64(text: &str) -> Result<Vec<u8>, &'static str> {
    const LENIENT: GeneralPurpose =
        GeneralPurpose::new(&base64::alphabet::STANDARD, PAD.with_decode_allow_trailing_bits(true));
    LENIENT.decode(text.replace(['\r', '\n'], "")).map_err(|_| "the text is not standard base64 with padding")
}

pub fn utf8(bytes: Vec<u8>) -> FunctionResult {
    String::from_utf8(bytes)
        .map(Value::string)
        .map_err(|_| failure("the result is not UTF-8 text, as a string must be"))
}

fn base64gunzip(_: &CallContext, args: &[Value]) -> FunctionResult {
    let (compressed, mut bytes) = (decode_base64(args.text(0)).map_err(failure)?, Vec::new());
    let create_decoder = || flate2::bufread::MultiGzDecoder::new(&compressed[..]);
    let report_corruption = |_| failure("the decoded bytes are not intact gzip data");
    let mut decoder = create_decoder();
    decoder.by_ref().take(MAX_SINGLE_PASS_BYTES as u64).read_to_end(&mut bytes).map_err(report_corruption)?;
    let remaining_length = io::copy(&mut decoder.take(MAX_SIZE), &mut io::sink()).map_err(report_corruption)?;
    if remaining_length > 0 {
        let length = bytes.len() + remaining_length as usize;
        check_size(length)?;
        bytes = vec![0; length];
        create_decoder().read_exact(&mut bytes).map_err(report_corruption)?;
    }
    utf8(bytes)
}

fn jsondecode(_: &CallContext, args: &[Value]) -> FunctionResult {
    let Some(limits) = args[0].refinements() else {
        json_size::check_decoded_size(args.text(0))?;
        let invalid = |error| FunctionError::new(format!("the text is not valid JSON: {error}"));
        return json::decode_implied(args.text(0).as_bytes()).map_err(invalid);
    };
    Ok(Value::unknown(match limits.prefix.trim_start().chars().next() {
        None | Some('{' | '[' | 'n') => Type::Dynamic,
        Some('"') => Type::String,
        Some('t' | 'f') => Type::Bool,
        Some('-' | '.' | '0'..='9') => Type::Number,
        Some(_) => return Err(bad_argument(0, "no JSON text starts as this does")),
    }))
}

fn jsonencode(_: &CallContext, args: &[Value]) -> FunctionResult {
    let value = &args[0];
    if value.is_wholly_known() {
        check_encoded_size(value)?;
        let mut bytes = Vec::new();
        json::encode_plain(value, &mut bytes).map_err(FunctionError::new)?;
        return utf8(bytes);
    }
    let prefix = match value.ty_ref() {
        _ if !value.is_certainly_not_null() => "",
        Type::String => "\"",
        Type::Map(_) | Type::Object(_) => "{",
        Type::List(_) | Type::Set(_) | Type::Tuple(_) => "[",
        _ => "",
    };
    Ok(Value::refined(Type::String, Refinements { prefix: prefix.into(), ..Refinements::not_null() }))
}

fn charset(args: &[Value]) -> FunctionResult<Charset> {
    Charset::named(args.text(1)).ok_or_else(|| {
        FunctionError::argument(1, format!("{} is not the IANA name of a supported encoding", args[1].describe()))
    })
}

fn textdecodebase64(_: &CallContext, args: &[Value]) -> FunctionResult {
    let (charset, bytes) = (charset(args)?, decode_base64(args.text(0)).map_err(|error| bad_argument(0, error))?);
    charset.decode(&bytes).map(Value::string).ok_or_else(|| bad_argument(0, "its bytes are not valid in that encoding"))
}

fn urlencode(_: &CallContext, args: &[Value]) -> FunctionResult {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
    build_string(|out| {
        for (index, word) in args.text(0).split(' ').enumerate() {
            out.push_repeated('+', index.min(1));
            utf8_percent_encode(word, ESCAPED).for_each(|encoded| out.push_str(encoded));
        }
        Ok(())
    })
}

fn urldecode(_: &CallContext, args: &[Value]) -> FunctionResult {
    let is_escape = |after: &str| after.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
    if !args.text(0).split('%').skip(1).all(is_escape) {
        return Err(failure("a percent sign is not followed by two hexadecimal digits"));
    }
    utf8(percent_decode_str(&args.text(0).replace('+', " ")).collect())
}
