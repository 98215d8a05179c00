//! Colours and line width.

use std::fmt::{Display, Write};

use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Style {
    pub color: bool,
    /// The terminal's columns. Paragraphs are wrapped to fit; diffs and source lines are not.
    pub width: usize,
    /// Whether unmarked copies of sensitive values are printed.
    pub show_sensitive: bool,
}

/// No colour, and the width that the peers use when there is no terminal.
impl Default for Style {
    fn default() -> Style {
        Style { color: false, width: 78, show_sensitive: false }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Paint {
    Bold,
    Underline,
    Grey,
    Red,
    Green,
    Yellow,
    Cyan,
    BoldRed,
    BoldGreen,
    BoldYellow,
    BoldCyan,
}

impl Paint {
    fn escape(self) -> &'static str {
        match self {
            Paint::Bold => "\x1b[1m",
            Paint::Underline => "\x1b[4m",
            Paint::Grey => "\x1b[90m",
            Paint::Red => "\x1b[31m",
            Paint::Green => "\x1b[32m",
            Paint::Yellow => "\x1b[33m",
            Paint::Cyan => "\x1b[36m",
            Paint::BoldRed => "\x1b[1m\x1b[31m",
            Paint::BoldGreen => "\x1b[1m\x1b[32m",
            Paint::BoldYellow => "\x1b[1m\x1b[33m",
            Paint::BoldCyan => "\x1b[1m\x1b[36m",
        }
    }
}

impl Style {
    pub fn paint(self, paint: Paint, text: &str) -> String {
        let mut out = String::new();
        self.push(&mut out, paint, text);
        out
    }

    pub(crate) fn push(self, out: &mut String, paint: Paint, text: impl Display) {
        let (on, off) = if self.color { (paint.escape(), "\x1b[0m") } else { ("", "") };
        let _ = write!(out, "{on}{text}{off}");
    }

    /// Appends `text` broken at spaces. Lines that start with white space are laid out already, and stay as they are.
    pub(crate) fn wrap(self, out: &mut String, text: &str) {
        for line in text.lines() {
            if line.starts_with([' ', '\t']) {
                out.push_str(line);
            } else {
                self.wrap_line(out, line);
            }
            out.push('\n');
        }
    }

    fn wrap_line(self, out: &mut String, line: &str) {
        let mut column = 0;
        for word in line.split(' ') {
            let length = word.chars().count();
            if column > 0 && column + 1 + length >= self.width {
                out.push('\n');
                column = 0;
            } else if column > 0 {
                out.push(' ');
                column += 1;
            }
            out.push_str(word);
            column += length;
        }
    }
}

/// "1 block", "2 blocks".
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Shortens `text` in the middle to `width` columns, since an address is told by both of its ends.
pub(crate) fn fit(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.to_owned();
    }
    let take = |graphemes: &mut dyn Iterator<Item = &str>, mut room: usize| {
        let fitting = graphemes.map_while(|grapheme| {
            room = room.checked_sub(grapheme.width())?;
            Some(grapheme.len())
        });
        fitting.sum::<usize>()
    };
    let head = take(&mut text.graphemes(true), width.saturating_sub(1) / 2);
    let tail = take(&mut text.graphemes(true).rev(), width / 2);
    format!("{}…{}", &text[..head], &text[text.len() - tail..])
}
