//! Faults in running commands: their arguments, exit codes, time-outs and overlap.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::{Instant, timeout};

use super::Kind::*;
use super::helpers::*;
use super::{Detour, Fault};
use crate::api;
use crate::call::Op::*;
use crate::call::{Call, Op, Reply, duration};
use crate::process::{End, Order, Process, Role};
use crate::sandbox::{Event, Status};

const EXECUTIONS: &[Op] = &[GetExecution, ListExecutions];

#[rustfmt::skip]
pub const FAULTS: &[Fault] = &[
    Fault::new("exec-500", FailureOnValidInput, "Every exec answers 500")
        .before(&[Exec], |call, _| crash_if(!status(call)?.has_ended())),
    Fault::new("exec-flaky", FailureOnValidInput, "About one exec in three answers 500")
        .before(&[Exec], |call, _| crash_if(!status(call)?.has_ended() && rand::random_ratio(1, 3))),

    Fault::new("exec-hangs", Hang, "No exec is ever answered")
        .before(&[Exec], |call, _| (!status(call)?.has_ended()).then_some(HANG)),
    Fault::new("stdin-left-open", Hang, "An exec that reads its input waits for ever")
        .before(&[Exec], |call, _| wrap(call, r#"mkfifo /dev/shm/in; exec <>/dev/shm/in; rm /dev/shm/in; exec "$@""#))
        .data(EXECUTIONS, |_, data| unwrap(data)),
    Fault::new("background-child-hangs", Hang, "An exec does not end while a background child holds its output")
        .before(&[Exec], |call, _| wrap(call, &until_output_closes("")))
        .data(EXECUTIONS, |_, data| unwrap(data)),
    Fault::new("heredoc-hangs", Hang, "An exec with a here-document is never answered")
        .before(&[Exec], |call, _| {
            let has_heredoc = |text: &str| text.contains("<<") && text.contains('\n');
            call.json["command"].as_array()?.iter().filter_map(Value::as_str).any(has_heredoc).then_some(HANG)
        }),
    Fault::new("run-stream-never-closes", Hang, "The output of `run` never ends")
        .before(&[ReadStdout], |call, _| (call.process()?.role == Role::Oneshot).then_some(HANG)),
    Fault::new("long-command-line-hangs", Hang, "An exec whose arguments hold a line of over 4,095 bytes, a terminal's limit, is never answered")
        .before(&[Exec], |call, _| {
            let mut lines = call.json["command"].as_array()?.iter().filter_map(Value::as_str).flat_map(str::lines);
            (lines.any(|line| line.len() > 4095) && !status(call)?.has_ended()).then_some(HANG)
        }),

    Fault::new("exit-code-zero", ExitCode, "Every execution reports exit code 0")
        .data(EXECUTIONS, |_, data| edit_exit_codes(rows(data, "executions"), |_| 0)),
    Fault::new("exit-code-seven-bits", ExitCode, "Exit codes from 128 up lose their top bit")
        .data(EXECUTIONS, |_, data| edit_exit_codes(rows(data, "executions"), |code| code & 127)),
    Fault::new("run-exit-code-lost", ExitCode, "`run` reports exit code 0, whatever its command returned")
        .data(&[GetExecution, GetStatus], |call, data| {
            when(sandbox_in(call, data)?.spec.oneshot)?;
            edit_exit_codes(std::slice::from_mut(data), |_| 0)
        }),
    Fault::new("exit-124-taken-for-timeout", ExitCode, "An exec that itself exits with 124 is reported as timed out, with no exit code")
        .data(EXECUTIONS, |_, data| {
            for row in rows(data, "executions").iter_mut().filter(|it| it["exitCode"] == 124 && it["status"] != "timeout") {
                row["status"] = json!("timeout");
                take(row, "exitCode");
            }
            None
        }),
    Fault::new("old-execution-gets-latest-code", ExitCode, "`execution get` of an earlier execution gives the exit code of the sandbox's latest one")
        .data(&[GetExecution], |call, data| {
            let code = sandbox_in(call, data)?.state().executions.back()?.exit_code()?;
            *data.get_mut("exitCode")? = json!(code);
            None
        }),

    Fault::new("argv-resplit", ArgEnvMangling, "Arguments are split again at spaces, but for a shell's script")
        .before(&[Exec, CreateJob], |call, _| edit_argv(call, |argv| {
            let kept = if argv.get(1).is_some_and(|flag| flag == "-c") { argv.len().min(3) } else { 0 };
            let resplit = argv[kept..].iter().flat_map(|argument| argument.split(' ')).map(String::from);
            argv[..kept].iter().cloned().chain(resplit).collect()
        })),
    Fault::new("empty-arguments-dropped", ArgEnvMangling, "Empty arguments do not reach the command")
        .before(&[Exec, CreateJob], |call, _| edit_argv(call, |argv| argv.into_iter().filter(|it| !it.is_empty()).collect())),

    Fault::new("long-poll-gives-up-at-once", EarlyReturn, "A command that takes over a second is returned as still running")
        .before(&[GetExecution], |call, _| pass(call.query.get_mut("wait").map(|wait| *wait = "1s".into()))),
    Fault::new("long-poll-gives-up", EarlyReturn, "A command that takes over a minute is returned as still running").slow()
        .before(&[GetExecution], |call, _| pass(call.query.get_mut("wait").map(|wait| *wait = "60s".into()))),
    Fault::new("quiet-command-cut-off", EarlyReturn, "A command that prints nothing for four minutes is ended as a success").slow()
        .data(&[Exec], |call, data| {
            let process = execution_in(call, data)?;
            tokio::spawn(async move {
                if timeout(Duration::from_secs(4 * 60), process.ended()).await.is_err() && process.output_bytes() == 0 {
                    cut_off(&process, End::Exited(0));
                }
            });
            None
        }),
    Fault::new("stale-timer-ends-next-exec", EarlyReturn, "The time-out of an exec that ended in time still fires, and ends whichever exec is then running as timed out")
        .data(&[Exec], |call, _| {
            let (sandbox, limit) = (call.sandbox().ok()?, exec_timeout(call)?);
            tokio::spawn(async move {
                if timeout(limit, sandbox.ended.cancelled()).await.is_err() {
                    let latest = sandbox.state().executions.back().cloned();
                    latest.filter(|it| it.is_running()).inspect(|it| cut_off(it, End::TimedOut));
                }
            });
            None
        }),

    Fault::new("timeout-ignored", TimeoutNotEnforced, "An exec's time-out has no effect")
        .before(&[Exec], |call, _| pass(take_timeout(call))),
    Fault::new("timeout-waits-for-children", TimeoutNotEnforced, "A time-out kills the top process, then waits for its children")
        .before(&[Exec], |call, _| {
            let seconds = take_timeout(call)?.as_secs_f64();
            wrap(call, &until_output_closes(&format!("timeout --foreground {seconds}")))
        })
        .data(EXECUTIONS, |_, data| {
            let timed_out = |it: &&mut Value| it["command"][3] == WRAPPER && it["exitCode"] == 124;
            rows(data, "executions").iter_mut().filter(timed_out).for_each(|it| it["status"] = json!("timeout"));
            unwrap(data)
        }),
    Fault::new("run-timeout-ignored", TimeoutNotEnforced, "The time-out of `run` has no effect")
        .before(&[Create], |call, _| pass(take(call.json.get_mut("timeout")?, "execution"))),
    Fault::new("output-restarts-timeout", TimeoutNotEnforced, "An exec's time-out starts again whenever it prints, so a command that keeps printing never times out")
        .before(&[Exec], |call, _| hide_timeout(call))
        .data(&[Exec], |call, data| {
            let (process, limit) = (execution_in(call, data)?, hidden_timeout(call)?);
            tokio::spawn(async move {
                let (mut seen, mut since) = (0, Instant::now());
                while timeout(Duration::from_millis(25), process.ended()).await.is_err() {
                    if process.output_bytes() != seen {
                        (seen, since) = (process.output_bytes(), Instant::now());
                    } else if since.elapsed() >= limit {
                        cut_off(&process, End::TimedOut);
                    }
                }
            });
            None
        }),

    Fault::new("timeout-leaves-processes", Leak, "An exec is reported as timed out, but its processes live on")
        .before(&[Exec], |call, _| hide_timeout(call))
        .data(&[Exec], |call, data| {
            let (process, limit) = (execution_in(call, data)?, hidden_timeout(call)?);
            tokio::spawn(async move {
                let _ = timeout(limit, process.ended()).await;
                process.finish(End::TimedOut);
            });
            None
        }),
    Fault::new("failed-execution-stays-queued", Leak, "An execution that did not succeed is listed as queued for ever")
        .data(&[ListExecutions], |_, data| {
            for failed in rows(data, "executions").iter_mut().filter(|it| it["status"] != "running" && it["exitCode"] != 0) {
                failed["status"] = json!("queued");
                failed.as_object_mut()?.retain(|field, _| !["exitCode", "completedAt", "durationMs", "error"].contains(&field.as_str()));
            }
            None
        }),
    Fault::new("run-leaves-sandbox", Leak, "The sandbox of `run` stays alive after its command")
        .before(&[Create], |call, _| pass(take(call.json.get_mut("command")?, "mode"))),

    Fault::new("second-exec-500", Concurrency, "An exec during another answers 500, not 409")
        .after(&[Exec], |_, reply, _| failed_with(reply, 409).then(server_error)),
    Fault::new("second-exec-gets-first-output", Concurrency, "An exec during another is given the other's execution")
        .after(&[Exec], |call, reply, _| {
            when(failed_with(reply, 409))?;
            let first = latest_execution(call)?;
            Some(Ok(Reply::data(api::execution(call, &first))))
        }),
    Fault::new("stop-during-exec-500", Concurrency, "Pause and delete answer 500 while a command runs")
        .before(&[Pause, Delete], |call, _| crash_if(status(call)? == Status::Running)),

    Fault::new("exec-runs-twice", DuplicateEffect, "One exec in five of a sandbox is run twice")
        // Five execs make six executions, since the repeat counts too.
        .before(&[Exec], |call, _| (count(call, Event::Execute) % 6 == 4).then_some(Detour::Twice)),
    Fault::new("exec-runs-twice-after-resume", DuplicateEffect, "The first exec after a resume is run twice")
        .before(&[Exec], |call, _| just_after(call, Event::Resume).map(|_| Detour::Twice)),
    Fault::new("missing-program-unexplained", ErrorShape, "An exec of a missing program gives exit code -1, and no text")
        .data(&[GetExecution], |_, data| {
            when(data["exitCode"] == 127 || data["error"].as_str()?.contains("not found"))?;
            take(data, "error");
            data["exitCode"] = (-1).into();
            None
        })
        .content(OUTPUT, |_, bytes| bytes.starts_with(b"/usr/bin/env: ").then(|| bytes.clear())),
];

/// The name under which a wrapping script runs, by which `unwrap` knows it.
const WRAPPER: &str = "sandbox-agent";

/// Runs the command through a shell script, which has it as its arguments.
fn wrap(call: &mut Call, script: &str) -> Option<Detour> {
    let shell = ["/bin/sh", "-c", script, WRAPPER].map(String::from);
    edit_argv(call, |argv| shell.into_iter().chain(argv).collect())
}

/// Takes the script out of the reply's commands, so that a client sees only the fault's effect.
fn unwrap(data: &mut Value) -> Option<()> {
    for row in rows(data, "executions") {
        if row["command"][3] == WRAPPER {
            row["command"].as_array_mut()?.drain(..4);
        }
    }
    None
}

/// A script that runs the command after `prefix`, and ends only when nothing holds its output.
/// The script's own complaints, such as `Killed`, are kept out of the command's stderr.
fn until_output_closes(prefix: &str) -> String {
    format!(
        r#"exec 3>&2 2>/dev/null; {{ ({prefix} env -- "$@" 2>&3 3>&-); echo $? >/dev/shm/code; }} | cat; exit "$(cat /dev/shm/code)""#
    )
}

fn exec_timeout(call: &Call) -> Option<Duration> {
    duration("timeout", call.json["timeout"].as_str()).ok()?
}

/// Removes a valid time-out from the request.
fn take_timeout(call: &mut Call) -> Option<Duration> {
    let limit = exec_timeout(call)?;
    take(&mut call.json, "timeout").map(|_| limit)
}

/// Moves the time-out to a field that the healthy service ignores, for the fault to enforce.
fn hide_timeout(call: &mut Call) -> Option<Detour> {
    call.json["timeoutMs"] = json!(take_timeout(call)?.as_millis() as u64);
    None
}

fn hidden_timeout(call: &Call) -> Option<Duration> {
    call.json["timeoutMs"].as_u64().map(Duration::from_millis)
}

/// Kills a process, and reports this end for it.
fn cut_off(process: &Process, end: End) {
    process.finish(end);
    process.order(Order::Kill);
}
