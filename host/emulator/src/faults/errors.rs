//! Faults in how the service words its errors and notices.

use super::Fault;
use super::Kind::*;
use super::helpers::*;
use crate::call::Op::*;
use crate::call::Reply;
use crate::error::{ApiError, Result};

const STACK_TRACE: &str = "panic: runtime error: invalid memory address or nil pointer dereference\n\
    [signal SIGSEGV: segmentation violation code=0x1 addr=0x18 pc=0x9c41f2]\n\n\
    goroutine 412 [running]:\n\
    main.(*Server).writeError(0xc0001a4000, {0x0, 0x0})\n\t/src/server/errors.go:88 +0x52\n\
    net/http.HandlerFunc.ServeHTTP(...)\n\t/usr/local/go/src/net/http/server.go:2220 +0x29";

#[rustfmt::skip]
pub const FAULTS: &[Fault] = &[
    Fault::new("vague-errors", ErrorShape, "Every refusal says only `internal error`")
        .after(ALL, |_, reply, _| reworded(reply, "internal error")),
    Fault::new("stack-trace-errors", ErrorShape, "Every refusal is a stack trace")
        .after(ALL, |_, reply, _| reworded(reply, STACK_TRACE)),
    Fault::new("missing-checkpoint-500", ErrorShape, "Naming a checkpoint that does not exist answers 500")
        .after(&[Restore, DeleteCheckpoint], |_, reply, _| failed_with(reply, 404).then(server_error)),
    Fault::new("duplicate-checkpoint-sql-error", ErrorShape, "Reusing a checkpoint's name answers 500 with the database's error, not 409")
        .after(&[CreateCheckpoint], |_, reply, _| {
            when(reply.as_ref().err()?.message.ends_with("already exists"))?;
            Some(Err(ApiError::new(500, r#"ERROR: duplicate key value violates unique constraint "checkpoint_sandbox_id_name_key" (SQLSTATE 23505)"#)))
        }),
    Fault::new("not-a-directory-500", ErrorShape, "A file call that takes a regular file for a folder, such as a write below it, answers a bare 500")
        .after(FILE_CALLS, |call, reply, _| {
            let message = reply.as_ref().err()?.message.to_lowercase();
            // Writing to FILE/name fails at making the folder FILE, which gives `file exists`.
            (message.ends_with("not a directory") || (call.op == WriteFiles && message.ends_with("file exists"))).then(server_error)
        }),
    Fault::new("wake-not-reported", ErrorShape, "An exec wakes a paused sandbox without saying so")
        .after(&[Exec], |_, reply, _| match reply {
            Ok(Reply::Json(json)) => Some(Ok(Reply::data(json["data"].clone()))),
            _ => None,
        }),
];

fn reworded(reply: &Result<Reply>, message: &str) -> Option<Result<Reply>> {
    Some(Err(ApiError::new(reply.as_ref().err()?.status, message)))
}
