//! The formatter's rewrites of old spellings: `"${x}"` as a whole value, quoted or bare types, and bare labels.

use std::borrow::Cow;

use crate::escape::{quote, unescape};
use crate::lexer::{Kind, Mode, Token, tokenize};

/// A token, and the spaces to write before it.
pub(crate) struct Word<'a> {
    pub kind: Kind,
    pub text: Cow<'a, str>,
    pub spaces: usize,
}

impl Word<'_> {
    pub(crate) fn is_comment(&self) -> bool {
        matches!(self.kind, Kind::LineComment | Kind::InlineComment)
    }

    pub(crate) fn ends_line(&self) -> bool {
        self.kind == Kind::Newline || (self.kind == Kind::LineComment && self.text.ends_with('\n'))
    }
}

pub(crate) fn modernized_words(text: &str) -> Vec<Word<'_>> {
    let tokens = tokenize(text, Mode::Code);
    let mut rewriter = Rewriter { text, words: Vec::with_capacity(tokens.len()) };
    let mut blocks = Vec::new();
    let mut rest = tokens.as_slice();
    while let [first, after @ ..] = rest {
        rewriter.copy(&[*first]);
        rest = after;
        match first.kind {
            Kind::CloseBrace => _ = blocks.pop(),
            Kind::Ident => {
                let comments = inline_comments(rest.iter());
                if rest[comments].kind == Kind::Assign {
                    rewriter.copy(&rest[..=comments]);
                    rest = rewriter.value(&rest[comments + 1..], blocks == ["variable"] && first.text(text) == "type");
                } else {
                    blocks.push(first.text(text));
                    rest = rewriter.labels(rest);
                }
            }
            _ => {}
        }
    }
    // Blanks after the last token are kept, as spaces.
    if let ([.., last, end], Some(word)) = (tokens.as_slice(), rewriter.words.last_mut()) {
        word.spaces = (end.start - last.end) as usize;
    }
    rewriter.words
}

fn inline_comments<'t>(tokens: impl Iterator<Item = &'t Token>) -> usize {
    tokens.take_while(|token| token.kind == Kind::InlineComment).count()
}

/// The number of tokens before the end of the argument's line or block.
fn value_len(tokens: &[Token]) -> usize {
    let mut open = 0usize;
    let end = tokens.iter().position(|token| {
        match token.kind {
            Kind::End => return true,
            Kind::Newline | Kind::LineComment | Kind::CloseBrace if open == 0 => return true,
            kind if kind.closes() => open = open.saturating_sub(1),
            kind => open += usize::from(kind.closer().is_some()),
        }
        false
    });
    end.unwrap_or(tokens.len())
}

/// What is inside `"${` and `}"`, if that is all the string holds.
fn sole_interpolation(tokens: &[Token]) -> Option<&[Token]> {
    let [quote, open, inside @ .., close, unquote] = tokens else { return None };
    let frame = [Kind::OpenQuote, Kind::OpenInterpolation, Kind::CloseSequence, Kind::CloseQuote];
    if [quote.kind, open.kind, close.kind, unquote.kind] != frame {
        return None;
    }
    let mut quotes = 0;
    for token in inside {
        match token.kind {
            Kind::OpenQuote => quotes += 1,
            Kind::CloseQuote => quotes -= 1,
            Kind::OpenInterpolation | Kind::CloseSequence | Kind::QuotedText if quotes <= 0 => return None,
            _ => {}
        }
    }
    let first = inside.iter().position(|token| token.kind != Kind::Newline)?;
    let last = inside.iter().rposition(|token| token.kind != Kind::Newline)?;
    Some(&inside[first..=last])
}

enum Unwrapping {
    Bare,
    Parenthesized,
    Skipped,
}

/// Follows Terraform wherever its result is valid. `following` holds the tokens after the closing quote.
fn choose_unwrapping(inside: &[Token], following: &[Token]) -> Unwrapping {
    let is_line_break = |token: &Token| matches!(token.kind, Kind::Newline | Kind::LineComment);
    // The argument would end at a line break outside brackets, so only comments may follow one.
    let remainder = &inside[value_len(inside)..];
    let is_complete = remainder.iter().all(|token| is_line_break(token) || token.kind == Kind::InlineComment);
    let next_token = following.get(inline_comments(following.iter()));
    let is_single_line_block = next_token.is_some_and(|token| token.kind == Kind::CloseBrace);
    let has_outer_parentheses =
        matches!(inside, [Token { kind: Kind::OpenParen, .. }, .., Token { kind: Kind::CloseParen, .. }]);
    let needs_parentheses = !is_complete
        || (is_single_line_block && !remainder.is_empty())
        || (!has_outer_parentheses && inside.iter().any(|token| token.kind == Kind::Newline));

    // A heredoc's closing marker must be alone on its line.
    if inside.last().is_some_and(|token| token.kind == Kind::CloseHeredoc)
        && (needs_parentheses || following.first().is_none_or(|token| token.kind != Kind::Newline))
    {
        return Unwrapping::Skipped;
    }
    if needs_parentheses { Unwrapping::Parenthesized } else { Unwrapping::Bare }
}

struct Rewriter<'a> {
    text: &'a str,
    words: Vec<Word<'a>>,
}

impl<'a> Rewriter<'a> {
    fn push(&mut self, kind: Kind, text: impl Into<Cow<'a, str>>) {
        self.words.push(Word { kind, text: text.into(), spaces: 0 });
    }

    fn copy(&mut self, tokens: &[Token]) {
        for token in tokens {
            self.push(token.kind, token.text(self.text));
        }
    }

    /// Writes an argument's value, and returns what follows it.
    fn value<'t>(&mut self, tokens: &'t [Token], is_type: bool) -> &'t [Token] {
        let (comments, tokens) = tokens.split_at(inline_comments(tokens.iter()));
        self.copy(comments);
        let len = value_len(tokens);
        let (value, rest) = tokens.split_at(len - inline_comments(tokens[..len].iter().rev()));
        match sole_interpolation(value) {
            _ if is_type => self.type_constraint(value),
            Some(inside) => match choose_unwrapping(inside, rest) {
                Unwrapping::Bare => self.copy(inside),
                Unwrapping::Parenthesized => {
                    self.push(Kind::OpenParen, "(");
                    self.copy(inside);
                    self.push(Kind::CloseParen, ")");
                }
                Unwrapping::Skipped => self.copy(value),
            },
            None => self.copy(value),
        }
        rest
    }

    fn type_constraint(&mut self, value: &[Token]) {
        let (Some(first), Some(last)) = (value.first(), value.last()) else { return };
        match &self.text[first.start as usize..last.end as usize] {
            "list" => self.push(Kind::Ident, "list(any)"),
            "map" => self.push(Kind::Ident, "map(any)"),
            "set" => self.push(Kind::Ident, "set(any)"),
            "\"string\"" => self.push(Kind::Ident, "string"),
            "\"list\"" => self.push(Kind::Ident, "list(string)"),
            "\"map\"" => self.push(Kind::Ident, "map(string)"),
            _ => self.copy(value),
        }
    }

    /// Writes a block's labels in quotes, without comments between them, and returns what follows.
    fn labels<'t>(&mut self, mut tokens: &'t [Token]) -> &'t [Token] {
        loop {
            let (label, rest) = match &tokens[inline_comments(tokens.iter())..] {
                [name @ Token { kind: Kind::Ident, .. }, rest @ ..] => (name.text(self.text), rest),
                [open, text, close, rest @ ..]
                    if [open.kind, text.kind, close.kind] == [Kind::OpenQuote, Kind::QuotedText, Kind::CloseQuote] =>
                {
                    (text.text(self.text), rest)
                }
                [Token { kind: Kind::OpenQuote, .. }, Token { kind: Kind::CloseQuote, .. }, rest @ ..] => ("", rest),
                _ => return tokens,
            };
            let quoted = quote(&unescape(label, true, &mut |_| {}));
            self.push(Kind::OpenQuote, quoted[..quoted.len() - 1].to_owned());
            self.push(Kind::CloseQuote, "\"");
            tokens = rest;
        }
    }
}
