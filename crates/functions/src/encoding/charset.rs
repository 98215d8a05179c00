//! Character encodings by their IANA names.

use encoding_rs::Encoding;

use super::code_pages::CODE_PAGES;

const ASCII_NAMES: &str =
    "us-ascii iso-ir-6 ansi_x3.4-1968 ansi_x3.4-1986 iso_646.irv:1991 iso646-us us ibm367 cp367 csascii";
const LATIN_1_NAMES: &str = "iso-8859-1 iso_8859-1 iso_8859-1:1987 iso-ir-100 latin1 l1 ibm819 cp819 csisolatin1";
const LATIN_5_NAMES: &str = "iso-8859-9 iso_8859-9 iso_8859-9:1989 iso-ir-148 latin5 l5 csisolatin5";

/// The registered names of the encodings that are as browsers have them, each list after a name that browsers know.
const WEB_NAMES: &[&str] = &[
    "utf-8 csutf8",
    "iso-8859-2 iso_8859-2 iso_8859-2:1987 iso-ir-101 latin2 l2 csisolatin2",
    "iso-8859-3 iso_8859-3 iso_8859-3:1988 iso-ir-109 latin3 l3 csisolatin3",
    "iso-8859-4 iso_8859-4 iso_8859-4:1988 iso-ir-110 latin4 l4 csisolatin4",
    "iso-8859-5 iso_8859-5 iso_8859-5:1988 iso-ir-144 cyrillic csisolatincyrillic",
    "iso-8859-6 iso_8859-6 iso_8859-6:1987 iso-ir-127 ecma-114 asmo-708 arabic csisolatinarabic \
     iso-8859-6-e iso-8859-6-i",
    "iso-8859-7 iso_8859-7 iso_8859-7:1987 iso-ir-126 elot_928 ecma-118 greek greek8 csisolatingreek",
    "iso-8859-8 iso_8859-8 iso_8859-8:1988 iso-ir-138 hebrew csisolatinhebrew iso-8859-8-e iso-8859-8-i",
    "iso-8859-10 iso_8859-10:1992 iso-ir-157 latin6 l6 csisolatin6",
    "iso-8859-13 csiso885913",
    "iso-8859-14 iso_8859-14 iso_8859-14:1998 iso-ir-199 latin8 l8 iso-celtic csiso885914",
    "iso-8859-15 iso_8859-15 latin-9 csiso885915",
    "iso-8859-16 iso_8859-16 iso_8859-16:2001 iso-ir-226 latin10 l10 csiso885916",
    "ibm866 cp866 866 csibm866",
    "koi8-r cskoi8r",
    "koi8-u cskoi8u",
    "macintosh mac csmacintosh",
    "windows-874 cswindows874",
    "windows-1250 cswindows1250",
    "windows-1251 cswindows1251",
    "windows-1252 cswindows1252",
    "windows-1253 cswindows1253",
    "windows-1254 cswindows1254",
    "windows-1255 cswindows1255",
    "windows-1256 cswindows1256",
    "windows-1257 cswindows1257",
    "windows-1258 cswindows1258",
    "shift_jis ms_kanji csshiftjis",
    "euc-jp extended_unix_code_packed_format_for_japanese cseucpkdfmtjapanese",
    "iso-2022-jp csiso2022jp",
    "euc-kr cseuckr",
    "gbk cp936 ms936 windows-936 csgbk",
    "gb18030 csgb18030",
    "big5 csbig5",
];

const MISSING: char = char::REPLACEMENT_CHARACTER;

pub enum Charset {
    /// With `marked`, a byte order mark is written, and is obeyed when read.
    Utf16 {
        big_endian: bool,
        marked: bool,
    },
    /// The character for each byte.
    Table(Vec<char>),
    Web(&'static Encoding),
}

impl Charset {
    pub fn named(name: &str) -> Option<Charset> {
        let is_among = |names: &str| names.split(' ').any(|known| known.eq_ignore_ascii_case(name.trim()));
        let table = |character: &dyn Fn(u8) -> char| Some(Charset::Table((0..=255).map(character).collect()));
        if is_among("utf-16 csutf16 utf-16be csutf16be utf-16le csutf16le") {
            let (big_endian, marked) = (!is_among("utf-16le csutf16le"), is_among("utf-16 csutf16"));
            return Some(Charset::Utf16 { big_endian, marked });
        }
        if is_among(ASCII_NAMES) {
            return table(&|byte| if byte.is_ascii() { byte.into() } else { MISSING });
        }
        if is_among(LATIN_1_NAMES) {
            return table(&char::from);
        }
        if is_among(LATIN_5_NAMES) {
            return table(&|byte| {
                if byte < 0xa0 { byte.into() } else { web_character(encoding_rs::WINDOWS_1254, byte) }
            });
        }
        if let Some((_, last)) = CODE_PAGES.iter().find(|(names, _)| is_among(names)) {
            let ascii = (0..128u8).map(char::from).take(256 - last.chars().count());
            return Some(Charset::Table(ascii.chain(last.chars()).collect()));
        }
        let label = WEB_NAMES.iter().find(|names| is_among(names))?.split(' ').next()?;
        let encoding = Encoding::for_label(label.as_bytes())?;
        if encoding.is_single_byte() {
            table(&|byte| web_character(encoding, byte))
        } else {
            Some(Charset::Web(encoding))
        }
    }

    /// `None` if the encoding lacks one of the characters.
    pub fn encode(&self, text: &str) -> Option<Vec<u8>> {
        match self {
            Charset::Utf16 { big_endian, marked } => {
                let units = marked.then_some(0xfeff).into_iter().chain(text.encode_utf16());
                Some(units.flat_map(if *big_endian { u16::to_be_bytes } else { u16::to_le_bytes }).collect())
            }
            Charset::Table(table) => {
                text.chars().map(|c| Some(table.iter().position(|known| *known == c && c != MISSING)? as u8)).collect()
            }
            Charset::Web(encoding) => {
                let (bytes, _, lossy) = encoding.encode(text);
                (!lossy).then(|| bytes.into_owned())
            }
        }
    }

    /// `None` if the bytes are not valid in the encoding.
    pub fn decode(&self, bytes: &[u8]) -> Option<String> {
        let decode_as = |encoding: &'static Encoding, bytes| encoding.decode_without_bom_handling(bytes).0.into_owned();
        let text = match (self, bytes) {
            (Charset::Utf16 { marked: true, .. }, [0xff, 0xfe, rest @ ..]) => decode_as(encoding_rs::UTF_16LE, rest),
            (Charset::Utf16 { marked: true, .. }, [0xfe, 0xff, rest @ ..]) => decode_as(encoding_rs::UTF_16BE, rest),
            (Charset::Utf16 { big_endian: true, .. }, _) => decode_as(encoding_rs::UTF_16BE, bytes),
            (Charset::Utf16 { .. }, _) => decode_as(encoding_rs::UTF_16LE, bytes),
            (Charset::Table(table), _) => bytes.iter().map(|byte| table[usize::from(*byte)]).collect(),
            (Charset::Web(encoding), _) => decode_as(encoding, bytes),
        };
        (!text.contains(MISSING)).then_some(text)
    }
}

/// Browsers fill the gaps in a table with control characters.
fn web_character(encoding: &'static Encoding, byte: u8) -> char {
    let c = encoding.decode_without_bom_handling(&[byte]).0.chars().next();
    c.filter(|c| !matches!(c, '\u{80}'..='\u{9f}')).unwrap_or(MISSING)
}
