//! Completes commands and flags for a shell, which runs this program with the line so far in `COMP_LINE`.

use clap::{Arg, Command};

/// The words that could stand at the end of `line`. With none, the shell offers file names. Bash ends a word at `=`,
/// and says which part it is going to have `replaced`.
pub fn candidates(root: &Command, line: &str, replaced: Option<&str>) -> Vec<String> {
    let (before, typed) = line.rsplit_once(' ').unwrap_or((line, ""));
    let words = before.split_whitespace().skip(1);
    let command = words.fold(root, |command, word| command.find_subcommand(word).unwrap_or(command));
    let flags = command.get_arguments().chain(root.get_arguments()).filter(|flag| !flag.is_hide_set());
    let flags = flags.filter_map(|flag| Some((format!("-{}", flag.get_long()?), flag)));
    let mut found: Vec<String> = if typed.contains('=') {
        flags.flat_map(|(name, flag)| choices(flag).map(move |choice| format!("{name}={choice}"))).collect()
    } else if typed.starts_with('-') {
        flags.map(|(name, _)| name).chain(std::ptr::eq(command, root).then(|| "-chdir".to_owned())).collect()
    } else {
        let commands = command.get_subcommands().filter(|child| !child.is_hide_set());
        commands.map(|child| child.get_name().to_owned()).chain(command.get_positionals().flat_map(choices)).collect()
    };
    found.retain(|word| word.starts_with(typed));
    found.sort();
    found.dedup();
    let kept = replaced.and_then(|end| typed.strip_suffix(end)).unwrap_or_default();
    found.into_iter().map(|word| word[kept.len()..].to_owned()).collect()
}

fn choices(argument: &Arg) -> impl Iterator<Item = String> {
    argument.get_value_parser().possible_values().into_iter().flatten().map(|value| value.get_name().to_owned())
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn commands_and_flags_are_completed_where_they_fit() {
        let complete = |line| candidates(&crate::args::Cli::command(), line, None);
        assert_eq!(complete("terrane -chdir=x pl"), ["plan"]);
        assert_eq!(complete("terrane state pu"), ["pull", "push"]);
        assert_eq!(complete("terrane apply -json -auto"), ["-auto-approve"]);
        assert!(complete("terrane apply saved").is_empty());
        assert_eq!(complete("terrane -ch"), ["-chdir"]);
        assert_eq!(complete("terrane completions z"), ["zsh"]);
        assert_eq!(complete("terrane plan -refresh="), ["-refresh=false", "-refresh=true"]);
        assert_eq!(candidates(&crate::args::Cli::command(), "terrane show -format=ht", Some("ht")), ["html"]);
    }
}
