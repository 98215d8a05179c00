//! Finds what a scenario needs beyond the tool under test, a POSIX system and `bash`.

use std::sync::LazyLock;

use regex::Regex;

use crate::Scenario;

/// Matches the types and source addresses of providers other than the built-in one and the test provider, and the
/// programs and variables that `acceptance/peers/with` supplies.
static PEER_DEPENDENCY: LazyLock<Regex> = LazyLock::new(|| {
    let providers =
        "archive|aws|cloudinit|external|google|helm|http|kubernetes|local|null|postgresql|random|time|tls|vault";
    let alternatives = [
        format!(r#"(resource|data|ephemeral|action|list|provider) +"({providers})["_]"#),
        format!(r#""({providers})_[a-z_]+"\s*:|to *= *({providers})_|(hashicorp|opentofu)/({providers})"#),
        format!(r"({providers}) *= *\{{\s*(source|version)"),
        r"(^|[ (;|&])(terraform|tofu|terragrunt) -?[a-z]|\$PEERS|moto_server|vault server".to_owned(),
    ];
    Regex::new(&alternatives.join("|")).expect("the pattern is valid")
});

/// Programs that a system may lack.
const OPTIONAL_PROGRAMS: [&str; 7] = ["curl", "git", "jq", "prlimit", "python3", "script", "timeout"];

impl Scenario {
    fn iter_texts(&self) -> impl Iterator<Item = &String> {
        self.steps.iter().chain(self.files.iter().map(|(_, content)| content))
    }

    /// Whether it uses a real provider, a reference tool or a server that `acceptance/peers/install` installs.
    pub fn needs_peers(&self) -> bool {
        self.iter_texts().any(|text| PEER_DEPENDENCY.is_match(text))
    }

    /// Whether it names one of a few common programs that is not on `PATH`.
    pub fn needs_missing_program(&self) -> bool {
        let path = std::env::var_os("PATH").unwrap_or_default();
        let is_installed = |name: &str| std::env::split_paths(&path).any(|directory| directory.join(name).exists());
        let mut words = self.iter_texts().flat_map(|text| text.split(|c: char| !c.is_alphanumeric() && c != '_'));
        words.any(|word| OPTIONAL_PROGRAMS.contains(&word) && !is_installed(word))
    }
}
