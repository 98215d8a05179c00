//! Connection strings, in both of PostgreSQL's forms, and the `PG*` variables.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;
use terrane_http::{Environment, read_text};

use crate::remote::{Result, failed};

/// The client keywords and their environment variables. Any other keyword is a server session parameter.
const KEYWORDS: [(&str, &str); 16] = [
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("port", "PGPORT"),
    ("user", "PGUSER"),
    ("password", "PGPASSWORD"),
    ("passfile", "PGPASSFILE"),
    ("dbname", "PGDATABASE"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("sslmode", "PGSSLMODE"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslsni", "PGSSLSNI"),
    ("sslinline", ""),
    ("binary_parameters", ""),
    ("fallback_application_name", ""),
];
const SESSION_KEYWORDS: [(&str, &str); 3] =
    [("options", "PGOPTIONS"), ("application_name", "PGAPPNAME"), ("timezone", "PGTZ")];
const UNSUPPORTED: [(&str, &str); 4] = [
    ("service", "PGSERVICE"),
    ("sslcrl", "PGSSLCRL"),
    ("requirepeer", "PGREQUIREPEER"),
    ("krbsrvname", "PGKRBSRVNAME"),
];

pub struct Settings {
    values: BTreeMap<String, String>,
    pub environment: Environment,
}

impl Settings {
    pub fn new(text: &str, environment: Environment) -> Result<Settings> {
        let url = text.strip_prefix("postgres://").or_else(|| text.strip_prefix("postgresql://"));
        let pairs = url.map_or_else(|| parse_keywords(text), parse_url);
        let pairs = pairs.ok_or_else(|| failed("\"conn_str\" is neither a postgres:// URL nor keyword=value pairs"))?;
        let variables = KEYWORDS.iter().chain(&SESSION_KEYWORDS).chain(&UNSUPPORTED);
        let inherited = variables.filter_map(|(name, variable)| Some((name.to_string(), environment.get(variable)?)));
        let values: BTreeMap<_, _> = inherited.chain(pairs.into_iter().filter(|(_, text)| !text.is_empty())).collect();
        match UNSUPPORTED.iter().find(|(name, _)| values.contains_key(*name)) {
            Some((name, variable)) => Err(failed(format!("the setting \"{name}\" (or {variable}) is not supported"))),
            None => Ok(Settings { values, environment }),
        }
    }

    pub fn get(&self, keyword: &str) -> Option<&str> {
        self.values.get(keyword).map(String::as_str)
    }

    pub fn host(&self) -> &str {
        self.get("host").or(self.get("hostaddr")).unwrap_or("localhost")
    }

    pub fn port(&self) -> &str {
        self.get("port").unwrap_or("5432")
    }

    pub fn user(&self) -> String {
        self.get("user").map(str::to_owned).or_else(|| self.environment.first(&["USER", "LOGNAME"])).unwrap_or_default()
    }

    pub fn database(&self) -> String {
        self.get("dbname").map_or_else(|| self.user(), str::to_owned)
    }

    /// Returns the parameters of the startup message.
    pub fn build_startup_parameters(&self) -> BTreeMap<&str, String> {
        let name = self.get("fallback_application_name").unwrap_or("terrane");
        let defaults = [("user", self.user()), ("database", self.database()), ("application_name", name.into())];
        let session = self.values.iter().filter(|(name, _)| KEYWORDS.iter().all(|(keyword, _)| keyword != name));
        let session = session.map(|(name, text)| (name.as_str(), text.clone()));
        defaults.into_iter().chain(session).chain([("client_encoding", "UTF8".into())]).collect()
    }

    pub fn password(&self) -> Result<String> {
        let host = if self.host().starts_with('/') { "localhost" } else { self.host() };
        let expected_fields = [host, self.port(), &self.database(), &self.user()];
        let read_passfile = || {
            let text = read_text(self.environment.path(self.get("passfile").unwrap_or("~/.pgpass"))).ok()?;
            let is_match = |fields: &Vec<String>| {
                fields.iter().zip(expected_fields).all(|(field, text)| field == "*" || field == text)
            };
            text.lines().map(parse_passfile_line).filter(is_match).find_map(|fields| fields.into_iter().nth(4))
        };
        let password = self.get("password").map(str::to_owned).or_else(read_passfile);
        password
            .ok_or_else(|| failed("the server requires a password, and conn_str, PGPASSWORD and ~/.pgpass have none"))
    }
}

fn parse_passfile_line(line: &str) -> Vec<String> {
    let mut rest = line.chars();
    std::iter::from_fn(|| (!rest.as_str().is_empty()).then(|| unescape_until(&mut rest, |c| c == ':').0)).collect()
}

/// Takes characters up to and including an end that no backslash escapes, and says whether there was one.
fn unescape_until(rest: &mut std::str::Chars<'_>, ends: impl Fn(char) -> bool) -> (String, bool) {
    let mut text = String::new();
    while let Some(c) = rest.next() {
        match c {
            '\\' => text.extend(rest.next()),
            c if ends(c) => return (text, true),
            c => text.push(c),
        }
    }
    (text, false)
}

fn parse_keywords(mut text: &str) -> Option<Vec<(String, String)>> {
    let mut pairs = Vec::new();
    while !text.trim_start().is_empty() {
        let (name, rest) = text.split_once('=')?;
        let quoted = rest.trim_start().strip_prefix('\'');
        let mut rest = quoted.unwrap_or(rest.trim_start()).chars();
        let (value, ended) =
            unescape_until(&mut rest, |c| if quoted.is_some() { c == '\'' } else { c.is_whitespace() });
        // An invalid URL must not be parsed as a keyword, because the server's error would quote its password.
        if (quoted.is_some() && !ended) || !name.trim().chars().all(|c| c.is_alphanumeric() || "_.".contains(c)) {
            return None;
        }
        pairs.push((name.trim().into(), value));
        text = rest.as_str();
    }
    Some(pairs)
}

/// `text` is what follows the scheme.
fn parse_url(text: &str) -> Option<Vec<(String, String)>> {
    let (text, query) = text.split_once('?').unwrap_or((text, ""));
    let (authority, database) = text.split_once('/').unwrap_or((text, ""));
    let (login, host_and_port) = authority.rsplit_once('@').unwrap_or(("", authority));
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let (host, port) =
        host_and_port.rsplit_once(':').filter(|_| !host_and_port.ends_with(']')).unwrap_or((host_and_port, ""));
    if !port.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let host = host.trim_matches(['[', ']']);
    let parts = [("user", user), ("password", password), ("host", host), ("port", port), ("dbname", database)];
    let query = query.replace('+', " ");
    let extras: Option<Vec<_>> = query.split_terminator('&').map(|pair| pair.split_once('=')).collect();
    let decode = |text| percent_decode_str(text).decode_utf8().ok().map(String::from);
    parts.into_iter().chain(extras?).map(|(name, text)| Some((decode(name)?, decode(text)?))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_forms_override_the_environment() {
        let environment = Environment::only(&[("PGHOST", "other"), ("PGPORT", "6000"), ("PGSSLMODE", "disable")]);
        for text in [
            "postgres://me:p%40%20'@[::1]/d%20b?search_path=x",
            r"user=me password = 'p@ \'' host=::1 dbname=d\ b search_path=x",
        ] {
            let settings = Settings::new(text, environment.clone()).unwrap();
            assert_eq!((settings.host(), settings.port()), ("::1", "6000"));
            assert_eq!(settings.password().unwrap(), "p@ '");
            let startup = settings.build_startup_parameters();
            assert_eq!([&startup["user"], &startup["database"], &startup["search_path"]], ["me", "d b", "x"]);
            assert!(!startup.contains_key("password") && !startup.contains_key("sslmode"));
        }
    }

    #[test]
    fn an_invalid_string_is_rejected_without_being_quoted() {
        for text in ["pg://me:secret@host/db?sslmode=disable", "postgres://me:secret/x@host", "password='secret"] {
            let error = Settings::new(text, Environment::only(&[])).err().unwrap().to_string();
            assert!(error.contains("conn_str") && !error.contains("secret"));
        }
    }

    #[test]
    fn the_first_matching_line_of_the_password_file_is_used() {
        let home = tempfile::tempdir().unwrap();
        fs_err::write(home.path().join(".pgpass"), "# note\r\nh:*:*:you:no\r\n*:5432:*:me:a\\:b\r\n*:*:*:*:no")
            .unwrap();
        let settings = Settings::new("user=me", Environment::only(&[("HOME", home.path().to_str().unwrap())]));
        assert_eq!(settings.unwrap().password().unwrap(), "a:b");
    }

    #[test]
    fn no_string_panics() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..2000 {
            let text: String =
                (0..12).filter_map(|_| random.choice(r"a=' \:/@[]?&%é".chars().collect::<Vec<_>>())).collect();
            let all = parse_keywords(&text).into_iter().chain(parse_url(&text)).flatten();
            assert!(all.into_iter().all(|(_, value)| value.len() <= text.len()));
        }
    }
}
