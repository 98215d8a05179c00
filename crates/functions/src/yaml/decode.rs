//! Reads the structure of one YAML document into a value.

use std::borrow::Cow;

use rustc_hash::FxHashMap;
use terrane_eval::{FunctionError, FunctionResult};
use terrane_value::{Kind, MAX_DEPTH, Str, Type, Value, convert};

use super::Outcome;
use super::cursor::{Cursor, is_blank};
use super::scalar::{Style, resolve};
use super::text::Setting;
use crate::size_limit::{VALUE_OVERHEAD_BYTES, check_size};

const TOO_LARGE: &str = "the document exceeds the size limit";

pub fn decode(text: &str) -> FunctionResult {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text).replace("\r\n", "\n").replace(['\r', '\u{85}'], "\n");
    let mut parser = Parser { cursor: Cursor::new(&text), anchors: FxHashMap::default(), depth: 0, result_size: 0 };
    let (line, problem) = match text.find(|c: char| c.is_control() && c != '\n' && c != '\t') {
        Some(at) => (1 + text[..at].matches('\n').count(), "a control character must be written as an escape"),
        None => match parser.document() {
            Ok(value) => return Ok(value),
            Err(problem) => (parser.cursor.line(), problem),
        },
    };
    check_size(parser.result_size)?;
    Err(FunctionError::new(format!("the YAML cannot be read: line {line}: {problem}")).public())
}

/// What may stand before a node.
#[derive(Clone, Copy, Default)]
struct Properties<'a> {
    anchor: Option<&'a str>,
    /// Without its `!!`.
    tag: Option<&'a str>,
}

/// A node with no children, before its meaning is worked out.
enum Leaf<'a> {
    Alias(&'a str),
    Scalar(Cow<'a, str>, Style),
}

const EMPTY: Leaf = Leaf::Scalar(Cow::Borrowed(""), Style::Plain);

/// What a block node follows.
#[derive(Clone, Copy, PartialEq)]
enum After {
    /// `key:` or `---`, on whose line no block collection can start.
    Key,
    Dash,
    /// `?`, or the `:` that goes with it.
    Indicator,
}

struct Parser<'a> {
    cursor: Cursor<'a>,
    anchors: FxHashMap<&'a str, Value>,
    depth: usize,
    /// The size of the nodes read so far, in bytes, with aliases expanded.
    result_size: usize,
}

impl<'a> Parser<'a> {
    fn document(&mut self) -> Outcome<Value> {
        self.cursor.skip_to_content();
        while self.cursor.column() == 0 && self.cursor.peek(0) == Some(b'%') {
            let mut words = self.cursor.take_line().split_whitespace();
            if !matches!((words.next(), words.next()), (Some("%YAML"), Some("1.1")) | (Some("%TAG"), _)) {
                return Err("the only directives are %TAG and %YAML 1.1");
            }
            self.cursor.skip_to_content();
        }
        if self.cursor.is_at_marker("---") {
            self.cursor.take(3);
        } else if self.cursor.ends_document() {
            return Err("there is no document");
        }
        let value = self.block_node(0, After::Key)?;
        self.cursor.skip_to_content();
        while self.cursor.is_at_marker("...") {
            self.cursor.take(3);
            self.cursor.skip_to_content();
        }
        match self.cursor.peek(0) {
            None => Ok(value),
            _ if self.cursor.ends_document() => Err("a second document starts; split the text at `---` first"),
            _ => Err("this belongs to nothing before it; check its indentation"),
        }
    }

    /// A node that is indented by `least` or more, or else an empty one.
    fn block_node(&mut self, least: usize, after: After) -> Outcome<Value> {
        let (mut properties, mut same_line_will_do) = (Properties::default(), after != After::Key);
        loop {
            self.cursor.skip_to_block_content()?;
            let (column, starts_line) = (self.cursor.column(), self.cursor.starts_line());
            // A sequence may be level with the key that it belongs to, and so may the header of a block scalar.
            let is_block_scalar = matches!(self.cursor.peek(0), Some(b'|' | b'>'));
            let slack = usize::from(is_block_scalar || after != After::Dash && self.cursor.is_at(b'-'));
            if self.cursor.ends_document() || starts_line && column + slack < least {
                return self.finish(properties, EMPTY);
            }
            if starts_line || same_line_will_do {
                if self.cursor.is_at(b'-') {
                    return self.collection(properties, "seq", |parser| parser.block_sequence(column));
                }
                let key = self.implicit_key()?;
                if key.is_some() || self.cursor.is_at(b'?') {
                    return self.collection(properties, "map", |parser| parser.block_mapping(column, key));
                }
            }
            if !self.property(&mut properties)? {
                break;
            }
            same_line_will_do = false;
        }
        if let Some(b'|' | b'>') = self.cursor.peek(0) {
            let text = self.cursor.block_scalar(least)?;
            return self.finish(properties, Leaf::Scalar(text.into(), Style::Block));
        }
        let value = self.inline_node(properties, Setting::Block(least))?;
        value.ok_or("no value can start with this character; put the text in quotes")
    }

    /// Whether the block collection at `column` has another entry.
    fn next_entry(&mut self, column: usize) -> Outcome<bool> {
        self.cursor.skip_to_block_content()?;
        match self.cursor {
            cursor if cursor.ends_document() => Ok(false),
            cursor if !cursor.starts_line() => {
                Err("a value is followed by more text; check the indentation, or use quotes")
            }
            cursor if cursor.column() > column => Err("the indentation matches no earlier line"),
            cursor => Ok(cursor.column() == column),
        }
    }

    fn block_sequence(&mut self, column: usize) -> Outcome<Value> {
        let mut elements = Vec::new();
        loop {
            self.cursor.take(1);
            elements.push(self.block_node(column + 1, After::Dash)?);
            if !self.next_entry(column)? || !self.cursor.is_at(b'-') {
                return Ok(Value::tuple(elements));
            }
        }
    }

    /// `key` is the first key, if that has been read.
    fn block_mapping(&mut self, column: usize, mut key: Option<Value>) -> Outcome<Value> {
        let mut entries = Vec::new();
        loop {
            let entry = match key {
                Some(key) => (key, self.block_node(column + 1, After::Key)?),
                None => self.explicit_entry(column)?,
            };
            add_entry(&mut entries, entry)?;
            if !self.next_entry(column)? {
                return Ok(Value::object(entries));
            }
            key = self.implicit_key()?;
        }
    }

    fn explicit_entry(&mut self, column: usize) -> Outcome<(Value, Value)> {
        if !self.cursor.is_at(b'?') {
            return Err("a key and a colon are expected here");
        }
        self.cursor.take(1);
        let key = self.block_node(column + 1, After::Indicator)?;
        let has_value = self.next_entry(column)? && self.cursor.is_at(b':') && self.cursor.eat(b':');
        Ok((key, if has_value { self.block_node(column + 1, After::Indicator)? } else { Value::null(Type::Dynamic) }))
    }

    /// Reads a key and its colon, or nothing if they are not next on this line.
    fn implicit_key(&mut self) -> Outcome<Option<Value>> {
        let (start, mut properties) = (self.cursor, Properties::default());
        while self.property(&mut properties)? {}
        let leaf = self.leaf(Setting::Key)?;
        self.cursor.skip_spaces();
        match leaf {
            Some(leaf) if self.cursor.is_on_line_of(&start) && self.cursor.is_at(b':') => {
                self.cursor.take(1);
                self.finish(properties, leaf).map(Some)
            }
            _ => {
                self.cursor = start;
                Ok(None)
            }
        }
    }

    fn name(&mut self) -> Outcome<&'a str> {
        let name = self.cursor.take_while(|byte| byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-');
        let ends = is_blank(self.cursor.peek(0)) || self.cursor.rest().starts_with(['?', ':', ',', ']', '}']);
        if ends && !name.is_empty() {
            Ok(name)
        } else {
            Err("a name after `&`, `*` or `!!` has only letters, digits, _ and -")
        }
    }

    /// Reads an anchor or a tag, if one is next.
    fn property(&mut self, properties: &mut Properties<'a>) -> Outcome<bool> {
        const VERBATIM: &str = "!<tag:yaml.org,2002:";
        let earlier = if self.cursor.eat(b'&') {
            properties.anchor.replace(self.name()?)
        } else if self.cursor.rest().starts_with("!!") {
            self.cursor.take(2);
            properties.tag.replace(self.name()?)
        } else if self.cursor.rest().starts_with(VERBATIM) {
            self.cursor.take(VERBATIM.len());
            let tag = self.cursor.take_while(|byte| byte != b'>');
            self.cursor.eat(b'>');
            properties.tag.replace(tag)
        } else if self.cursor.peek(0) == Some(b'!') {
            return Err("custom tags, such as !Ref, are not supported");
        } else {
            return Ok(false);
        };
        self.cursor.skip_spaces();
        if earlier.is_some() { Err("a value has two anchors or two tags") } else { Ok(true) }
    }

    fn leaf(&mut self, setting: Setting) -> Outcome<Option<Leaf<'a>>> {
        Ok(match self.cursor.peek(0) {
            Some(b'*') if self.cursor.eat(b'*') => Some(Leaf::Alias(self.name()?)),
            Some(quote @ (b'"' | b'\'')) if self.cursor.eat(quote) => {
                Some(Leaf::Scalar(self.cursor.quoted(quote)?.into(), Style::Quoted))
            }
            _ => self.cursor.plain(setting).map(|text| Leaf::Scalar(text, Style::Plain)),
        })
    }

    fn inline_node(&mut self, properties: Properties<'a>, setting: Setting) -> Outcome<Option<Value>> {
        if self.cursor.eat(b'[') {
            self.collection(properties, "seq", Parser::flow_sequence).map(Some)
        } else if self.cursor.eat(b'{') {
            self.collection(properties, "map", Parser::flow_mapping).map(Some)
        } else {
            self.leaf(setting)?.map(|leaf| self.finish(properties, leaf)).transpose()
        }
    }

    /// `None` if nothing at all is there.
    fn flow_node(&mut self) -> Outcome<Option<Value>> {
        let mut properties = Properties::default();
        self.cursor.skip_to_content();
        while self.property(&mut properties)? {
            self.cursor.skip_to_content();
        }
        let node = match self.inline_node(properties, Setting::Flow)? {
            None if properties.anchor.or(properties.tag).is_some() => Some(self.finish(properties, EMPTY)?),
            node => node,
        };
        self.cursor.skip_to_content();
        Ok(node)
    }

    /// Calls `add` with each entry up to `close`, and with its value if it is a pair.
    fn flow_entries(&mut self, close: u8, mut add: impl FnMut(Value, Option<Value>) -> Outcome<()>) -> Outcome<()> {
        let null = || Value::null(Type::Dynamic);
        loop {
            self.cursor.skip_to_content();
            if self.cursor.eat(close) {
                return Ok(());
            }
            if self.cursor.ends_document() {
                return Err("a bracket is never closed");
            }
            let is_explicit = self.cursor.eat(b'?');
            let first = self.flow_node()?.ok_or("a value is expected here")?;
            let value = if self.cursor.eat(b':') { Some(self.flow_node()?.unwrap_or_else(null)) } else { None };
            add(first, value.or(is_explicit.then(null)))?;
            if !self.cursor.eat(b',') && self.cursor.peek(0) != Some(close) {
                return Err("a comma or a closing bracket is expected here");
            }
        }
    }

    fn flow_sequence(&mut self) -> Outcome<Value> {
        let mut elements = Vec::new();
        self.flow_entries(b']', |first, value| {
            let mut pair = Vec::new();
            elements.push(match value {
                Some(value) => add_entry(&mut pair, (first, value)).map(|()| Value::object(pair))?,
                None => first,
            });
            Ok(())
        })?;
        Ok(Value::tuple(elements))
    }

    fn flow_mapping(&mut self) -> Outcome<Value> {
        let mut entries = Vec::new();
        self.flow_entries(b'}', |key, value| {
            add_entry(&mut entries, (key, value.unwrap_or(Value::null(Type::Dynamic))))
        })?;
        Ok(Value::object(entries))
    }

    fn collection(
        &mut self,
        properties: Properties<'a>,
        own_tag: &str,
        read: impl FnOnce(&mut Self) -> Outcome<Value>,
    ) -> Outcome<Value> {
        if properties.tag.is_some_and(|tag| tag != own_tag) {
            return Err("a sequence can only have the tag !!seq, and a mapping !!map");
        }
        self.check_depth(1)?;
        self.add_result_size(VALUE_OVERHEAD_BYTES)?;
        properties.anchor.and_then(|anchor| self.anchors.remove(anchor));
        self.depth += 1;
        let value = read(self)?;
        self.depth -= 1;
        Ok(self.anchored(properties, value))
    }

    fn check_depth(&self, more: usize) -> Outcome<()> {
        if self.depth + more > MAX_DEPTH { Err("collections are nested too deeply") } else { Ok(()) }
    }

    fn finish(&mut self, properties: Properties<'a>, leaf: Leaf) -> Outcome<Value> {
        let value = match leaf {
            Leaf::Scalar(text, style) => resolve(&text, properties.tag, style)?,
            Leaf::Alias(name) => {
                let value = self.anchors.get(name).ok_or("an alias names no anchor that is complete before it")?;
                self.check_depth(value.depth())?;
                value.clone()
            }
        };
        self.add_result_size(value.size() as usize)?;
        Ok(self.anchored(properties, value))
    }

    fn add_result_size(&mut self, bytes: usize) -> Outcome<()> {
        self.result_size += bytes;
        check_size(self.result_size).map_err(|_| TOO_LARGE)
    }

    fn anchored(&mut self, properties: Properties<'a>, value: Value) -> Value {
        self.anchors.extend(properties.anchor.map(|anchor| (anchor, value.clone())));
        value
    }
}

fn add_entry(entries: &mut Vec<(Str, Value)>, (key, value): (Value, Value)) -> Outcome<()> {
    match convert(&key, &Type::String).as_ref().map(Value::kind) {
        // Unlike in other readers, merged entries replace those that come before them.
        Ok(Kind::String(key)) if key == "<<" => {
            let merged = value.as_dict().ok_or("`<<` must be followed by one mapping")?;
            entries.extend(merged.iter().map(|(key, value)| (key.clone(), value.clone())));
        }
        Ok(Kind::String(key)) => entries.push((key.clone(), value)),
        _ => return Err("a key must be a string, number or bool"),
    }
    Ok(())
}
