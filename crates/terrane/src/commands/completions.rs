//! `completions`: prints the lines that make a shell ask terrane what to complete.

use crate::{CommandResult, Exit, output};

// Where terrane offers nothing, these offer files, after an `=` too.
const ZSH: &str = r#"(( $+functions[compdef] )) || { autoload -U compinit && compinit }
_terrane() {
  compadd -- ${(f)"$(COMP_LINE="${words[1,CURRENT-1]} $PREFIX" terrane)"} || { compset -P '-*='; _files }
}
compdef _terrane terrane"#;

const FISH: &str = "function __terrane_offers; COMP_LINE=(commandline -cp) terrane | string match '*'; end
complete -c terrane -f -n '__terrane_offers >/dev/null' -a '(__terrane_offers)'";

#[derive(Clone, Copy, clap::ValueEnum)]
enum Shell {
    Bash,
    Zsh,
    Fish,
}

#[derive(clap::Args)]
pub struct Args {
    shell: Shell,
}

pub fn run(args: Args) -> CommandResult {
    output::println(match args.shell {
        Shell::Bash => "complete -o default -C terrane terrane",
        Shell::Zsh => ZSH,
        Shell::Fish => FISH,
    });
    Ok(Exit::SUCCESS)
}
