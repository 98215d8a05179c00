//! Lays out native syntax in the canonical style. Only the spaces between tokens change, never the line breaks.

use unicode_segmentation::UnicodeSegmentation;

use crate::lexer::Kind;
use crate::modernize::{Word, modernized_words};

/// Formats `text` as `terraform fmt` does. Check that it parses first: what does not is laid out arbitrarily.
pub fn format(text: &str) -> String {
    let mut words = modernized_words(text);
    let mut lines: Vec<Line> = words.split_inclusive_mut(|word| word.ends_line()).map(Line::new).collect();
    indent(&mut lines);
    for line in &mut lines {
        let (code, _) = line.words.split_at_mut(line.comment.unwrap_or(line.words.len()));
        space(code);
    }
    align(&mut lines, |line| line.assign);
    align(&mut lines, |line| line.comment);
    let mut formatted = String::with_capacity(text.len() + text.len() / 8);
    for word in &words {
        formatted.extend(std::iter::repeat_n(' ', word.spaces));
        formatted.push_str(&word.text);
    }
    formatted
}

struct Line<'w, 'a> {
    words: &'w mut [Word<'a>],
    /// The `=` of an assignment that is complete on this line.
    assign: Option<usize>,
    /// A comment that follows code.
    comment: Option<usize>,
}

impl<'w, 'a> Line<'w, 'a> {
    fn new(mut words: &'w mut [Word<'a>]) -> Line<'w, 'a> {
        if let [.., Word { kind: Kind::End, .. }] = words {
            let len = words.len() - 1;
            words = &mut words[..len];
        }
        let comment = (words.len() > 1 && words.last().is_some_and(Word::is_comment)).then(|| words.len() - 1);
        let assign = (1..words.len()).find(|&i| words[i].kind == Kind::Assign).filter(|&i| opened(&words[i..]) == 0);
        Line { words, assign, comment }
    }
}

fn nesting(kind: Kind) -> isize {
    match kind {
        Kind::OpenBrace | Kind::OpenBracket | Kind::OpenParen | Kind::OpenInterpolation | Kind::OpenDirective => 1,
        Kind::CloseBrace | Kind::CloseBracket | Kind::CloseParen | Kind::CloseSequence => -1,
        _ => 0,
    }
}

/// How many more brackets open than close.
fn opened(words: &[Word]) -> isize {
    words.iter().map(|word| nesting(word.kind)).sum()
}

/// A line indents those after it by one level, however many brackets it leaves open.
fn indent(lines: &mut [Line]) {
    let mut levels: Vec<isize> = Vec::new();
    for line in lines {
        let counted = line.words.iter().position(|word| word.kind == Kind::OpenHeredoc).unwrap_or(line.words.len());
        let mut change = opened(&line.words[..line.assign.map_or(counted, |assign| assign.min(counted))]);
        while change < 0
            && let Some(open) = levels.pop()
        {
            change += open;
            if change > 0 {
                levels.push(std::mem::take(&mut change));
            }
        }
        if let Some(first) = line.words.first_mut().filter(|word| word.kind != Kind::Newline) {
            first.spaces = 2 * levels.len();
        }
        if change > 0 {
            levels.push(change);
        }
    }
}

fn space(words: &mut [Word]) {
    for i in 1..words.len() {
        let before = i.checked_sub(2).map(|before| words[before].kind);
        let is_spaced = spaced(before, &words[i - 1], words[i].kind) || would_lex_as_number(&words[i - 1..]);
        words[i].spaces = usize::from(is_spaced);
    }
}

/// Without their space, the steps of `a.0 .1` or `a.0 .e1` would become one number.
fn would_lex_as_number(words: &[Word]) -> bool {
    let [Word { kind: Kind::Number, .. }, Word { kind: Kind::Dot, .. }, step, ..] = words else { return false };
    matches!(
        step.text.as_bytes(),
        [b'0'..=b'9', ..] | [b'e' | b'E', b'0'..=b'9', ..] | [b'e' | b'E', b'-', b'0'..=b'9', ..]
    )
}

/// Whether a space goes between `left` and `right`. The first rule that fits decides.
fn spaced(before: Option<Kind>, left: &Word, right: Kind) -> bool {
    use Kind::*;
    match (left.kind, right) {
        (_, Newline) | (Ident, OpenParen | DoubleColon) | (DoubleColon, Ident) => false,
        (Dot, _) | (_, Dot | Comma | Ellipsis) => false,
        (Comma, _) => true,
        (QuotedText | RawText | OpenQuote | OpenHeredoc, _) => false,
        (_, QuotedText | RawText | CloseQuote | CloseHeredoc) => false,
        (Ident, _) if left.text == "in" && before == Some(Ident) => true,
        (Ident | Number | CloseBrace | CloseBracket | CloseParen | CloseSequence, OpenBracket) => false,
        (Minus, _) => !before.is_none_or(starts_operand),
        (Bang, _) | (OpenBrace, CloseBrace) => false,
        (OpenBrace, _) | (_, CloseBrace) => true,
        (OpenInterpolation | OpenDirective, OpenBrace) | (CloseBrace, CloseSequence) => true,
        (CloseSequence, OpenInterpolation | OpenDirective) => false,
        _ => nesting(left.kind) <= 0 && nesting(right) >= 0,
    }
}

/// Whether a minus after this token is written as a sign.
fn starts_operand(kind: Kind) -> bool {
    use Kind::*;
    matches!(kind, OpenParen | OpenBrace | OpenBracket | Assign | Colon | Comma | Question)
        || matches!(kind, Plus | Minus | Star | Slash | Percent | And | Or | Bang)
        || matches!(kind, Equal | NotEqual | Less | LessOrEqual | Greater | GreaterOrEqual)
}

/// Lines up one word of each line, within every run of lines that have such a word.
fn align(lines: &mut [Line], column: impl Fn(&Line) -> Option<usize>) {
    let mut widths = Vec::new();
    for run in lines.split_mut(|line| column(line).is_none()) {
        widths.clear();
        widths.extend(run.iter().filter_map(|line| column(line).map(|at| (at, width(&line.words[..at])))));
        let widest = widths.iter().map(|&(_, width)| width).max().unwrap_or(0);
        for (line, &(at, width)) in run.iter_mut().zip(&widths) {
            line.words[at].spaces = widest - width + 1;
        }
    }
}

fn width(words: &[Word]) -> usize {
    let characters = |text: &str| match text.is_ascii() && !text.ends_with("\r\n") {
        true => text.len(),
        false => text.graphemes(true).count(),
    };
    words.iter().map(|word| word.spaces + characters(&word.text)).sum()
}
