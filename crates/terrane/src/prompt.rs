//! Asks the user a question. An interrupt ends the wait.

use std::io;

use terrane_diagnostics::Diagnostic;
use terrane_sys::terminal::EchoGuard;

use crate::{output, signals};

/// Gives `None` if the input has ended.
pub async fn ask(question: &str, explanation: &str, secret: bool) -> Result<Option<String>, Diagnostic> {
    signals::watch()?;
    let hidden = if secret { EchoGuard::disable_echo() } else { None };
    let explanation: String = explanation.lines().map(|line| format!("  {line}\n")).collect();
    let gap = if explanation.is_empty() { "" } else { "\n" };
    output::print(format!("{question}\n{explanation}{gap}  Enter a value: "));
    output::flush();
    let read = tokio::task::spawn_blocking(|| io::stdin().lines().next().transpose());
    let answer = tokio::select! {
        biased;
        () = signals::interrupted() => Err(terrane_operations::build_interrupt_error()),
        line = read => {
            line.unwrap_or_else(|error| Err(error.into())).map_err(crate::map_to_diagnostic("Failed to read the answer"))
        }
    };
    drop(hidden);
    output::print("\n");
    Ok(answer?.map(|line| line.trim_end().to_owned()))
}

/// Only "yes" approves. `flag` is what a script passes to skip the question.
pub async fn confirm(question: &str, explanation: &str, flag: &str) -> Result<bool, Diagnostic> {
    let explanation = format!("{explanation}\nOnly 'yes' will be accepted to approve.");
    let answer = ask(&format!("\n{question}"), &explanation, false).await?.ok_or_else(|| {
        Diagnostic::error("error asking for approval: EOF")
            .detail("The input ended before an answer came, so nothing was approved.")
            .help(format!("Pass {flag} where nobody can answer."))
    })?;
    Ok(answer == "yes")
}
