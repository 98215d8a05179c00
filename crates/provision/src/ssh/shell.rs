//! Writes paths into commands for the remote shell, which must not interpret them.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Platform {
    Unix,
    Windows,
}

impl Platform {
    /// Commands start in the home directory, so a leading `~/` is kept in meaning without the shell's help.
    pub fn quote(self, path: &str) -> String {
        let path = match path.strip_prefix('~') {
            Some(rest) if rest.is_empty() || rest.starts_with('/') => format!(".{rest}"),
            _ if path.starts_with('-') => format!("./{path}"),
            _ => path.into(),
        };
        match self {
            _ if path.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/._-:".contains(&byte)) => path,
            Platform::Unix => format!("'{}'", path.replace('\'', r"'\''")),
            // No Windows path holds a quote. Backslashes before the closing one would escape it.
            Platform::Windows => format!("\"{}\"", path.replace('"', "").replace('\\', "/")),
        }
    }

    /// The directory and the name of a remote file.
    pub fn split(self, path: &str) -> (&str, &str) {
        let is_separator = |c| c == '/' || (c == '\\' && self == Platform::Windows);
        let dir = path.rfind(is_separator).map_or(".", |at| &path[..at.max(1)]);
        (dir, path.trim_end_matches(is_separator).rsplit(is_separator).next().unwrap_or_default())
    }

    pub fn script_command(self, path: &str) -> String {
        match self {
            Platform::Windows => self.quote(path),
            Platform::Unix => {
                let script = self.quote(&if path.contains('/') { path.into() } else { format!("./{path}") });
                // An upload keeps the mode of a file that is already there.
                format!("test -x {script} || chmod 0700 {script}; {script}")
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shell_reads_a_quoted_path_as_it_was_written() {
        for path in ["/a b", "it's", "$HOME/`id`;*", "a\nb\\", "~other", "é\"!"] {
            let command = format!("printf %s {}", Platform::Unix.quote(path));
            let output = std::process::Command::new("sh").args(["-c", &command]).output().unwrap();
            assert_eq!(output.stdout, path.as_bytes());
        }
        assert_eq!(["~/a", "-r"].map(|path| Platform::Unix.quote(path)), ["./a", "./-r"]);
    }

    #[test]
    fn a_path_splits_at_the_last_separator_of_its_platform() {
        let split = ["a", "/a", "/a/b", "/a/b/", r"a\b"].map(|path| Platform::Unix.split(path));
        assert_eq!(split, [(".", "a"), ("/", "a"), ("/a", "b"), ("/a/b", "b"), (".", r"a\b")]);
        assert_eq!(Platform::Windows.split(r"C:\a\b"), (r"C:\a", "b"));
    }
}
