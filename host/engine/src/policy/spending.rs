//! Bounds what a call may cost: the size and life of a new sandbox, and the call's own time.

use std::time::Duration;

use agentuity::command::{Call, Cost};
use humantime::format_duration;

use super::{Reason, quoted, require};
use crate::limits::Limits;

/// The protocol's ceiling on how long a sandbox is used.
const MAX_LIFE: Duration = Duration::from_secs(20 * 60);
/// Ends a sandbox whose host was killed. It outlasts any pause within an honest step.
const DEFAULT_IDLE: &str = "10m";
/// The longest that a caller may hold its input back, leave output unread, or wait to abort.
const MAX_WAIT: Duration = Duration::from_secs(60);

/// How many times `command_time` a command gets that saves or brings back a whole disk. The pause
/// of a nearly empty sandbox is reported to take 15 s.
const DISK_PATIENCE: u32 = 2;

pub(super) fn bound(call: &mut Call, limits: &Limits) -> Result<(), Reason> {
    let (spec, mut waits) = (call.op.spec(), Duration::ZERO);
    for param in spec.params {
        match param.cost {
            Cost::Size { default, most } => bound_size(call, param.name, default, most)?,
            Cost::IdleTime => bound_life(call, param.name, DEFAULT_IDLE)?,
            Cost::Wait if let Some(text) = call.get(param.name) => {
                let wait = call.wait(param.name).filter(|it| *it <= MAX_WAIT);
                require!(
                    wait.is_some(),
                    "`{}` must be a duration of at most {}, not {}",
                    param.name,
                    format_duration(MAX_WAIT),
                    quoted(text)
                );
                waits += wait.unwrap_or_default();
            }
            Cost::RunTime => {
                let seconds = limits.command_time.min(MAX_LIFE).as_secs().max(1);
                bound_life(call, param.name, &format!("{seconds}s"))?;
            }
            Cost::Nothing | Cost::Wait => {}
        }
    }
    let timeout = call
        .get("timeout")
        .map(|text| duration("timeout", text))
        .transpose()?;
    // A longer time-out is pointless, since the step ends first, and could overflow the clock.
    call.deadline = limits
        .command_time
        .saturating_mul(if spec.moves_disk { DISK_PATIENCE } else { 1 })
        .saturating_add(timeout.unwrap_or_default().min(limits.wall_time) + waits);
    Ok(())
}

fn bound_size(
    call: &mut Call,
    name: &'static str,
    default: &str,
    most: &str,
) -> Result<(), Reason> {
    let text = value_or(call, name, default);
    require!(
        quantity(text).is_some_and(|amount| amount > 0.0 && Some(amount) <= quantity(most)),
        "`{name}` must be an amount such as {default}, up to {most}, not {}",
        quoted(text)
    );
    Ok(())
}

/// Zero is refused, since it can mean no limit.
fn bound_life(call: &mut Call, name: &'static str, default: &str) -> Result<(), Reason> {
    let text = value_or(call, name, default);
    require!(
        (Duration::from_secs(1)..=MAX_LIFE).contains(&duration(name, text)?),
        "`{name}` must be from 1s to {}, not {}",
        format_duration(MAX_LIFE),
        quoted(text)
    );
    Ok(())
}

fn value_or<'a>(call: &'a mut Call, name: &'static str, default: &str) -> &'a str {
    if call.get(name).is_none() {
        call.values.push((name, default.to_owned()));
    }
    call.get(name).unwrap_or_default()
}

/// The number at the start of `text`, the unit after it, and the rest.
fn measure(text: &str) -> Option<(f64, &str, &str)> {
    let (number, rest) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let (unit, rest) = rest.split_at(
        rest.find(|c: char| !c.is_alphabetic())
            .unwrap_or(rest.len()),
    );
    let plain = number
        .split('.')
        .all(|digits| !digits.is_empty() && digits.bytes().all(|b| b.is_ascii_digit()));
    Some((number.parse().ok().filter(|_| plain)?, unit, rest))
}

/// A quantity as Kubernetes writes it, in bytes or cores.
fn quantity(text: &str) -> Option<f64> {
    let (number, unit, "") = measure(text)? else {
        return None;
    };
    let scale = match unit {
        "m" => 1e-3,
        "" => 1.0,
        "k" => 1e3,
        "M" => 1e6,
        "G" => 1e9,
        "Ki" => f64::from(1 << 10),
        "Mi" => f64::from(1 << 20),
        "Gi" => f64::from(1 << 30),
        _ => return None,
    };
    Some(number * scale)
}

/// A duration in Go's syntax, which is the service's. `humantime` reads a different one.
fn duration(name: &str, text: &str) -> Result<Duration, Reason> {
    let parse = || {
        let (mut seconds, mut rest) = (0.0, text);
        loop {
            let (number, unit);
            (number, unit, rest) = measure(rest)?;
            seconds += number
                * match unit {
                    "" if text == "0" => 0.0,
                    "ns" => 1e-9,
                    "us" | "µs" | "μs" => 1e-6,
                    "ms" => 1e-3,
                    "s" => 1.0,
                    "m" => 60.0,
                    "h" => 3600.0,
                    _ => return None,
                };
            if rest.is_empty() {
                return Duration::try_from_secs_f64(seconds).ok();
            }
        }
    };
    parse().ok_or_else(|| {
        Reason::Rule(format!(
            "`{name}` must be a duration such as 90s, not {}; the invalid form `bad-duration` sends a bad one",
            quoted(text)
        ))
    })
}
