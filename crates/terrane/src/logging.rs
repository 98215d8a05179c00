//! `TF_LOG` and `TF_LOG_PATH`: writes the events and spans of the workspace's crates, with secrets redacted.

use std::fmt::{self, Write as _};
use std::io;

use terrane_diagnostics::{Diagnostic, secrets};
use terrane_sys::files::{PRIVATE_MODE, build_open_options};
use tracing::level_filters::LevelFilter;
use tracing::{Event, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::{FmtSpan, Writer};
use tracing_subscriber::fmt::writer::BoxMakeWriter;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields, FormattedFields};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::registry::LookupSpan;

use crate::{environment, output};

/// Installs no subscriber if logging is off, so that a disabled event costs one atomic load.
pub fn start() -> Result<(), Diagnostic> {
    let general = environment("TF_LOG");
    let read_level = |name| parse_level(environment(name).as_deref().or(general.as_deref()).unwrap_or("off"));
    let (core_level, provider_level) = (read_level("TF_LOG_CORE"), read_level("TF_LOG_PROVIDER"));
    if core_level.max(provider_level) == LevelFilter::OFF {
        return Ok(());
    }
    // Libraries are excluded: they log headers and raw frames, in which a secret cannot be recognised.
    let targets = Targets::new()
        .with_target("terrane", core_level)
        .with_target("terrane_plugin", provider_level)
        .with_target("terrane_cache", provider_level)
        .with_target("provider", provider_level);
    let writer = match environment("TF_LOG_PATH") {
        Some(path) => {
            let file = fs_err::OpenOptions::from_options(build_open_options(PRIVATE_MODE))
                .create(true)
                .append(true)
                .open(path);
            BoxMakeWriter::new(file.map_err(crate::map_to_diagnostic("Failed to open the log file"))?.into_file())
        }
        None => BoxMakeWriter::new(|| StandardError),
    };
    let is_json = general.is_some_and(|text| text.eq_ignore_ascii_case("json"));
    let layer = tracing_subscriber::fmt::layer()
        .with_span_events(FmtSpan::NEW | FmtSpan::CLOSE)
        .event_format(if is_json { LogFormat::Json } else { LogFormat::Text })
        .with_writer(writer);
    tracing::subscriber::set_global_default(tracing_subscriber::registry().with(layer).with(targets))
        .map_err(crate::map_to_diagnostic("Failed to start logging"))?;
    tracing::info!("terrane {}", env!("CARGO_PKG_VERSION"));
    Ok(())
}

/// As in Terraform, an unknown level means `trace`.
fn parse_level(text: &str) -> LevelFilter {
    match text.to_ascii_lowercase().as_str() {
        "off" => LevelFilter::OFF,
        "error" => LevelFilter::ERROR,
        "warn" => LevelFilter::WARN,
        "info" => LevelFilter::INFO,
        "debug" => LevelFilter::DEBUG,
        _ => LevelFilter::TRACE,
    }
}

/// Keeps log lines in order with the buffered standard output.
struct StandardError;

impl io::Write for StandardError {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        output::eprint_now(&String::from_utf8_lossy(line));
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

enum LogFormat {
    Text,
    Json,
}

impl<S, N> FormatEvent<S, N> for LogFormat
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    N: for<'a> FormatFields<'a> + 'static,
{
    fn format_event(&self, context: &FmtContext<'_, S, N>, mut writer: Writer<'_>, event: &Event<'_>) -> fmt::Result {
        let mut message = String::new();
        for span in context.event_scope().into_iter().flat_map(|scope| scope.from_root()) {
            match span.extensions().get::<FormattedFields<N>>().filter(|fields| !fields.is_empty()) {
                Some(fields) => write!(message, "{}{{{fields}}}: ", span.name())?,
                None => write!(message, "{}: ", span.name())?,
            }
        }
        context.format_fields(Writer::new(&mut message), event)?;
        let message = secrets::redact(&message);
        let (now, level, module) = (jiff::Timestamp::now(), event.metadata().level(), event.metadata().target());
        match self {
            LogFormat::Text => writeln!(writer, "{now:.3} [{level}] {module}: {message}"),
            LogFormat::Json => {
                let line = serde_json::json!({
                    "@level": level.as_str().to_ascii_lowercase(),
                    "@message": message,
                    "@module": module,
                    "@timestamp": now.to_string(),
                });
                writeln!(writer, "{line}")
            }
        }
    }
}
