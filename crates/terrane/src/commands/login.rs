//! `login` and `logout`: save and remove a host's token.

use terrane_diagnostics::Diagnostic;
use terrane_install::Dialogue;

use crate::args::InputFlag;
use crate::{App, CommandResult, Exit, output, prompt, signals};

#[derive(clap::Args)]
pub struct Args {
    /// The registry or other service
    #[arg(value_name = "HOST", default_value = "app.terraform.io")]
    host: String,
    #[command(flatten)]
    input: InputFlag,
}

struct Terminal<'a>(&'a App);

impl Dialogue for Terminal<'_> {
    fn say(&self, text: &str) {
        self.0.ui.print_message(text);
        output::flush();
    }

    async fn confirm(&self, question: &str) -> Result<bool, Diagnostic> {
        prompt::confirm(question, "", "a token in a TF_TOKEN_ variable").await
    }

    async fn ask_secret(&self, question: &str) -> Result<String, Diagnostic> {
        Ok(prompt::ask(question, "", true).await?.unwrap_or_default())
    }

    fn is_interrupted(&self) -> bool {
        signals::INTERRUPT.is_requested()
    }
}

pub async fn login(args: Args, app: &App) -> CommandResult {
    if !args.input.enabled() {
        return Err(Diagnostic::error("Login is an interactive command")
            .detail("It asks questions, which -input=false forbids.")
            .help("In automation, put the token in a TF_TOKEN_ variable or a credentials block.")
            .into());
    }
    terrane_install::login(app.root.get_settings()?, &args.host, &Terminal(app)).await?;
    app.ui.success(&format!("Success! Terrane has obtained and saved an API token for {}.", args.host));
    Ok(Exit::SUCCESS)
}

pub fn logout(Args { host, .. }: Args, app: &App) -> CommandResult {
    match terrane_install::logout(app.root.get_settings()?, &host)? {
        true => app.ui.success(&format!("Success! Terrane has removed the stored API token for {host}.")),
        false => app.ui.print_message(&format!("No credentials for {host} are stored.")),
    }
    Ok(Exit::SUCCESS)
}
