//! Faults in a command's output.

use futures::StreamExt;
use tokio::time::timeout;

use super::Kind::*;
use super::helpers::*;
use super::{Detour, Fault};
use crate::behaviour::Behaviour;
use crate::call::Op::*;
use crate::call::{Call, Reply};
use crate::limits::LONG_POLL;
use crate::process::{End, Process, Role};

#[rustfmt::skip]
pub const FAULTS: &[Fault] = &[
    Fault::new("last-line-dropped", OutputTruncation, "A last line of output with no newline is lost")
        .content(OUTPUT, |_, output| {
            output.truncate(output.iter().rposition(|byte| *byte == b'\n').map_or(0, |last| last + 1));
            None
        }),
    Fault::new("output-cut-at-64k", OutputTruncation, "Output beyond 64 KiB is lost, and not flagged")
        .content(OUTPUT, |_, output| {
            output.truncate(64 * 1024);
            None
        }),
    Fault::new("stderr-lost-on-failure", OutputTruncation, "A command that exits with a non-zero code loses its stderr")
        .content(&[ReadStderr], |call, output| (call.process()?.exit_code()? != 0).then(|| output.clear())),
    Fault::new("last-full-block-lost", OutputTruncation, "A stream of an exec or `run` whose length is an exact multiple of 4,096 bytes loses its last 4,096")
        .before(OUTPUT, |call, _| edit_output(call, |_, output| {
            if output.len().is_multiple_of(4096) {
                output.truncate(output.len().saturating_sub(4096));
            }
        })),
    Fault::new("output-lost-on-timeout", OutputTruncation, "An exec or `run` that times out loses all that it had printed")
        .before(OUTPUT, |call, _| edit_output(call, |process, output| {
            if matches!(process.outcome(), Some((End::TimedOut, _))) {
                output.clear();
            }
        })),
    Fault::new("output-ends-at-nul", OutputTruncation, "A stream of an exec or `run` ends at its first NUL byte")
        .before(OUTPUT, |call, _| edit_output(call, |_, output| output.truncate(output.iter().position(|byte| *byte == 0).unwrap_or(output.len())))),

    Fault::new("multibyte-split", ByteCorruption, "A character across a multiple of 8,192 bytes of output is damaged")
        .content(OUTPUT, |_, output| {
            *output = output.chunks(8192).map(String::from_utf8_lossy).collect::<String>().into_bytes();
            None
        }),
    Fault::new("blank-lines-dropped", ByteCorruption, "Empty lines are dropped from output")
        .content(OUTPUT, |_, output| {
            output.dedup_by(|next, previous| (*previous, *next) == (b'\n', b'\n'));
            None
        }),
    Fault::new("carriage-returns-dropped", ByteCorruption, "Carriage returns are dropped from output")
        .content(OUTPUT, |_, output| {
            output.retain(|byte| *byte != b'\r');
            None
        }),
    Fault::new("colour-codes-stripped", ByteCorruption, "Colour sequences such as ESC[31m are removed from the output of an exec or `run`")
        .before(OUTPUT, |call, _| edit_output(call, |_, output| *output = without_colours(output))),

    Fault::new("full-stderr-pipe-hangs", Hang, "The result of an exec or `run` that writes over 64 KiB to a separate stderr never comes")
        .before(&[GetExecution], |call, _| {
            let process = call.process().filter(|it| !it.behaviours.has(Behaviour::CombinedStreams))?;
            if call.text("wait").is_some() {
                let _ = wait(async { timeout(LONG_POLL, process.ended()).await });
            }
            (process.stderr.size() > 64 * 1024).then_some(HANG)
        }),
];

/// Answers with the edited stream of an exec or `run`. A `content` hook waits for the stream's
/// end, so it would also hold back a running job's log, and give the fault a second symptom.
fn edit_output(call: &Call, edit: impl FnOnce(&Process, &mut Vec<u8>)) -> Option<Detour> {
    let process = call.process().filter(|it| it.role != Role::Job)?;
    let stream = call.stream(&process);
    let mut output = wait(stream.follow().collect::<Vec<_>>()).concat();
    edit(&process, &mut output);
    Some(Detour::Answer(Ok(Reply::Bytes(output))))
}

fn without_colours(mut rest: &[u8]) -> Vec<u8> {
    let mut plain = Vec::with_capacity(rest.len());
    while let [byte, tail @ ..] = rest {
        let after_colour = rest.strip_prefix(b"\x1b[").and_then(|code| {
            let is_parameter = |it: &u8| it.is_ascii_digit() || *it == b';';
            let end = code.iter().position(|it| !is_parameter(it))?;
            code[end..].strip_prefix(b"m")
        });
        rest = after_colour.unwrap_or_else(|| {
            plain.push(*byte);
            tail
        });
    }
    plain
}
