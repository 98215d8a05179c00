//! The shared configuration and credentials files.

use std::collections::HashMap;

use terrane_http::{Arguments, Result, failed, read_text};

/// A nested setting is named `outer.inner`.
pub type Section = HashMap<String, String>;

pub struct Profiles {
    /// By heading, as in the configuration file: `profile NAME`, `sso-session NAME` or `services NAME`.
    sections: HashMap<String, Section>,
    pub selected: String,
}

impl Profiles {
    pub fn load(arguments: &Arguments) -> Result<Profiles> {
        let selected = arguments.text("profile", &["AWS_PROFILE", "AWS_DEFAULT_PROFILE"]);
        let mut profiles = Profiles { sections: HashMap::new(), selected: selected.unwrap_or("default".into()) };
        let environment = &arguments.environment;
        let config = environment.first(&["AWS_CONFIG_FILE", "AWS_SHARED_CONFIG_FILE"]);
        let credentials = arguments.text("shared_credentials_file", &["AWS_SHARED_CREDENTIALS_FILE"]);
        for (kind, single) in [("config", config), ("credentials", credentials)] {
            let mut paths = arguments.list(&format!("shared_{kind}_files"));
            if paths.is_empty() {
                paths.push(single.unwrap_or(format!("~/.aws/{kind}")));
            }
            for path in paths.iter().map(|path| environment.path(path)).filter(|path| path.is_file()) {
                profiles.add(&read_text(path)?, kind == "credentials");
            }
        }
        Ok(profiles)
    }

    fn add(&mut self, text: &str, only_profiles: bool) {
        let (mut heading, mut outer) = (String::new(), None);
        for line in text.lines().filter(|line| !line.trim_start().starts_with(['#', ';'])) {
            if let Some((name, _)) = line.trim().strip_prefix('[').and_then(|rest| rest.split_once(']')) {
                let name = name.split_whitespace().collect::<Vec<_>>().join(" ").replace('"', "");
                (heading, outer) =
                    (if only_profiles || name == "default" { format!("profile {name}") } else { name }, None);
                self.sections.entry(heading.clone()).or_default();
            } else if let Some((name, text)) = line.split_once('=')
                && let Some(section) = self.sections.get_mut(&heading)
            {
                let (name, text) = (name.trim().to_lowercase(), plain(text));
                match &outer {
                    Some(outer) if line.starts_with([' ', '\t']) => {
                        drop(section.insert(format!("{outer}.{name}"), text))
                    }
                    _ if text.is_empty() => outer = Some(name),
                    _ => {
                        outer = None;
                        section.insert(name, text);
                    }
                }
            }
        }
    }

    pub fn find(&self, kind: &str, name: &str) -> Option<&Section> {
        self.sections.get(&format!("{kind} {name}"))
    }

    pub fn section(&self, kind: &str, name: &str) -> Result<&Section> {
        self.find(kind, name).ok_or_else(|| failed(format!("the shared AWS files have no {kind} named {name:?}")))
    }

    /// Of the selected profile.
    pub fn setting(&self, name: &str) -> Option<String> {
        self.find("profile", &self.selected)?.get(name).cloned()
    }
}

/// Without a comment after it or quotes around it.
fn plain(text: &str) -> String {
    let end = [" #", " ;", "\t#", "\t;"].iter().filter_map(|mark| text.find(mark)).min();
    let text = text[..end.unwrap_or(text.len())].trim();
    let unquoted = text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    unquoted.filter(|inner| !inner.contains('"')).unwrap_or(text).into()
}
