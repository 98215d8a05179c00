//! Finds the regular files that match a pattern with `*`, `**`, `?`, `[a-z]` and `{a,b}`.

use std::collections::BTreeSet;
use std::path::Path;

use terrane_sys::files::FileId;

use super::paths;

/// The most patterns that the braces in one pattern may stand for.
const MAX_ALTERNATIVES: usize = 10_000;
const MAX_PATTERN_LENGTH: usize = 16 << 10;

enum Piece {
    Character(char),
    AnyText,
    /// `?` is the negation of no ranges.
    Class {
        negated: bool,
        ranges: Vec<(char, char)>,
    },
}

enum Segment {
    Name(String),
    Wildcard(Vec<Piece>),
    AnyDepth,
}

/// Relative patterns start in `directory`, and so do the paths that are returned for them.
pub fn find(directory: &Path, pattern: &str) -> Result<BTreeSet<String>, String> {
    if pattern.len() > MAX_PATTERN_LENGTH {
        return Err(format!("it is longer than {MAX_PATTERN_LENGTH} bytes"));
    }
    let mut walk = Walk { directory, found: BTreeSet::new(), ancestors: Vec::new() };
    for pattern in expand_braces(pattern)? {
        let mut segments = paths::parts(&pattern).map(segment).collect::<Result<Vec<_>, _>>()?;
        segments.dedup_by(|a, b| matches!((a, b), (Segment::AnyDepth, Segment::AnyDepth)));
        if let Some(Segment::AnyDepth) = segments.last() {
            segments.push(Segment::Wildcard(vec![Piece::AnyText]));
        }
        walk.visit(if pattern.starts_with('/') { "/" } else { "." }, &segments);
    }
    Ok(walk.found)
}

fn expand_braces(pattern: &str) -> Result<Vec<String>, String> {
    let (mut pending, mut plain) = (vec![pattern.to_owned()], Vec::new());
    while let Some(pattern) = pending.pop() {
        match first_group(&pattern)?.as_slice() {
            cuts @ [open, .., close] => {
                let (before, after) = (&pattern[..*open], &pattern[close + 1..]);
                pending.extend(cuts.windows(2).map(|cut| [before, &pattern[cut[0] + 1..cut[1]], after].concat()));
            }
            _ => plain.push(pattern),
        }
        if pending.len() + plain.len() > MAX_ALTERNATIVES {
            return Err(format!("its braces stand for more than {MAX_ALTERNATIVES} patterns"));
        }
    }
    Ok(plain)
}

/// The positions of the first `{`, its commas and its `}`.
fn first_group(pattern: &str) -> Result<Vec<usize>, &'static str> {
    let (mut cuts, mut depth, mut in_class) = (Vec::new(), 0, false);
    let mut characters = pattern.char_indices();
    while let Some((at, c)) = characters.next() {
        match c {
            '\\' => drop(characters.next()),
            '[' | ']' => in_class = c == '[',
            _ if in_class => {}
            '{' => {
                depth += 1;
                cuts.extend((depth == 1).then_some(at));
            }
            ',' if depth == 1 => cuts.push(at),
            '}' if depth == 1 => return Ok([cuts, vec![at]].concat()),
            '}' if depth > 1 => depth -= 1,
            _ => {}
        }
    }
    if depth == 0 { Ok(cuts) } else { Err("a `{` is never closed") }
}

fn segment(text: &str) -> Result<Segment, &'static str> {
    if text == "**" {
        return Ok(Segment::AnyDepth);
    }
    let (mut pieces, mut characters) = (Vec::new(), text.chars());
    while let Some(c) = characters.next() {
        pieces.push(match c {
            '*' => Piece::AnyText,
            '?' => Piece::Class { negated: true, ranges: Vec::new() },
            '[' => class(&mut characters).ok_or("a `[` does not start a valid class of characters")?,
            '\\' => Piece::Character(characters.next().ok_or("a name ends with a backslash")?),
            _ => Piece::Character(c),
        });
    }
    let name = pieces.iter().map(|piece| if let Piece::Character(c) = piece { Some(*c) } else { None });
    Ok(name.collect::<Option<_>>().map_or(Segment::Wildcard(pieces), Segment::Name))
}

/// Only `^` negates: Terraform takes `!` as a member.
fn class(characters: &mut std::str::Chars) -> Option<Piece> {
    let eat = |characters: &mut std::str::Chars, c| characters.as_str().starts_with(c) && characters.next().is_some();
    let member = |characters: &mut std::str::Chars| match characters.next()? {
        '\\' => characters.next(),
        c => Some(c),
    };
    let (negated, mut ranges) = (eat(characters, '^'), Vec::new());
    while !eat(characters, ']') {
        let low = member(characters)?;
        let is_range = !characters.as_str().starts_with("-]") && eat(characters, '-');
        ranges.push((low, if is_range { member(characters)? } else { low }));
    }
    (!ranges.is_empty()).then_some(Piece::Class { negated, ranges })
}

fn is_match(pieces: &[Piece], name: &str) -> bool {
    let name: Vec<char> = name.chars().collect();
    // Only the latest `*` ever needs to take more.
    let (mut piece, mut at, mut retry) = (0, 0, None);
    while let Some(c) = name.get(at) {
        let fits = match pieces.get(piece) {
            Some(Piece::AnyText) => {
                piece += 1;
                retry = Some((piece, at));
                continue;
            }
            Some(Piece::Character(wanted)) => wanted == c,
            Some(Piece::Class { negated, ranges }) => {
                ranges.iter().any(|(low, high)| low <= c && c <= high) != *negated
            }
            None => false,
        };
        (piece, at) = match &mut retry {
            _ if fits => (piece + 1, at + 1),
            Some((piece, at)) => {
                *at += 1;
                (*piece, *at)
            }
            None => return false,
        };
    }
    pieces[piece..].iter().all(|piece| matches!(piece, Piece::AnyText))
}

struct Walk<'a> {
    directory: &'a Path,
    found: BTreeSet<String>,
    /// The device and inode of each directory that `**` is inside, since links can form a loop.
    ancestors: Vec<(FileId, usize)>,
}

impl Walk<'_> {
    /// What cannot be read matches nothing.
    fn visit(&mut self, path: &str, segments: &[Segment]) {
        let place = self.directory.join(path);
        let Ok(metadata) = place.metadata() else { return };
        let Some((segment, rest)) = segments.split_first() else {
            self.found.extend(metadata.is_file().then(|| path.to_owned()));
            return;
        };
        let identity = (FileId::from_metadata(&metadata), segments.len());
        if !metadata.is_dir() || self.ancestors.contains(&identity) {
            return;
        }
        let names = || {
            let entries = place.read_dir().into_iter().flatten().flatten();
            entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect::<Vec<_>>()
        };
        match segment {
            Segment::Name(name) => self.visit(&paths::join(path, name), rest),
            Segment::Wildcard(pieces) => {
                let matching = names().into_iter().filter(|name| is_match(pieces, name));
                matching.for_each(|name| self.visit(&paths::join(path, &name), rest));
            }
            Segment::AnyDepth => {
                self.visit(path, rest);
                self.ancestors.push(identity);
                names().iter().for_each(|name| self.visit(&paths::join(path, name), segments));
                self.ancestors.pop();
            }
        }
    }
}
