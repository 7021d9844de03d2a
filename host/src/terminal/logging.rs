//! Sends `tracing` events to stderr, one line each.

use std::fmt::{self, Write};
use std::time::Instant;

use tracing::field::Field;
use tracing::level_filters::LevelFilter;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use super::{error, paint, say, warn, write_line};

/// Sets up colour and logging. `verbosity` counts `-v`: one shows debug events, two show all.
pub fn init(verbosity: u8) {
    // The console crate would let CLICOLOR_FORCE overrule NO_COLOR.
    if std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty()) {
        console::set_colors_enabled(false);
        console::set_colors_enabled_stderr(false);
    }
    let level = match verbosity {
        0 => LevelFilter::INFO,
        1 => LevelFilter::DEBUG,
        _ => LevelFilter::TRACE,
    };
    let start = Instant::now();
    let subscriber = tracing_subscriber::registry().with(our_crates(level));
    let subscriber = subscriber.with(Lines { start });
    // Only a second call fails, and the first one's subscriber then stays.
    let _ = tracing::subscriber::set_global_default(subscriber);
}

/// A target matches as a prefix, so this covers `fuzz_host_engine` and the other crates too.
/// Libraries stay silent at any level, because HTTP clients log headers that hold keys.
fn our_crates(level: LevelFilter) -> Targets {
    Targets::new().with_target("fuzz_host", level)
}

struct Lines {
    start: Instant,
}

impl<S: Subscriber> Layer<S> for Lines {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut message = String::new();
        event.record(&mut |field: &Field, value: &dyn fmt::Debug| {
            let _ = match field.name() {
                "message" => write!(message, " {value:?}"),
                name => write!(message, " {name}={value:?}"),
            };
        });
        match *event.metadata().level() {
            Level::ERROR => error(&message),
            Level::WARN => warn(&message),
            Level::INFO => say(&message),
            _ => {
                let time = format!("[{:8.3}s]", self.start.elapsed().as_secs_f64());
                write_line(&format!("{} {}", paint(time).dim(), text::line(&message)));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::any::type_name;

    use super::*;

    #[test]
    fn our_crates_are_logged_and_libraries_are_not() {
        let logged = |path| our_crates(LevelFilter::TRACE).would_enable(path, &Level::DEBUG);
        assert!(logged(module_path!()));
        assert!(logged(type_name::<engine::record::Record>()));
        assert!(logged(type_name::<agentuity::DriverKind>()));
        assert!(!logged("reqwest::connect"));
    }
}
