//! Faults in what comes back: a command's output, and the wording of errors.

use super::Fault;
use super::Kind::*;
use super::probes::*;
use crate::emulator::call::Op::*;
use crate::emulator::call::Reply;
use crate::emulator::error::{ApiError, Result};
use crate::emulator::process::Role;

const STACK_TRACE: &str = "panic: runtime error: invalid memory address or nil pointer dereference\n\
    [signal SIGSEGV: segmentation violation code=0x1 addr=0x18 pc=0x9c41f2]\n\n\
    goroutine 412 [running]:\n\
    main.(*Server).writeError(0xc0001a4000, {0x0, 0x0})\n\t/src/server/errors.go:88 +0x52\n\
    net/http.HandlerFunc.ServeHTTP(...)\n\t/usr/local/go/src/net/http/server.go:2220 +0x29";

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
    Fault::new("quick-job-logs-lost", OutputTruncation, "A job that ends within half a second has no logs")
        .content(OUTPUT, |call, output| {
            let job = call.process().filter(|process| process.role == Role::Job)?;
            (job.outcome()?.1.duration_since(job.started_at).as_millis() < 500).then(|| output.clear())
        }),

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

    Fault::new("vague-errors", ErrorShape, "Every refusal says only `internal error`")
        .after(ALL, |_, reply, _| reworded(reply, "internal error")),
    Fault::new("stack-trace-errors", ErrorShape, "Every refusal is a stack trace")
        .after(ALL, |_, reply, _| reworded(reply, STACK_TRACE)),
    Fault::new("missing-checkpoint-500", ErrorShape, "Naming a checkpoint that does not exist answers 500")
        .after(&[Restore, DeleteCheckpoint], |_, reply, _| failed_with(reply, 404).then(server_error)),
    Fault::new("wake-not-reported", ErrorShape, "An exec wakes a paused sandbox without saying so")
        .after(&[Exec], |_, reply, _| match reply {
            Ok(Reply::Json(json)) => Some(Ok(Reply::data(json["data"].clone()))),
            _ => None,
        }),
];

fn reworded(reply: &Result<Reply>, message: &str) -> Option<Result<Reply>> {
    Some(Err(ApiError::new(reply.as_ref().err()?.status, message)))
}
