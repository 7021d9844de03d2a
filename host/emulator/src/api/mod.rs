//! The healthy service: one function for each operation. Faults live elsewhere.

mod account;
mod builds;
mod checkpoints;
mod commands;
mod create;
mod files;
mod lifecycle;
mod listing;
mod packages;
mod paging;
mod ports;
mod snapshots;
mod tasks;

pub use snapshots::resolve as resolve_snapshot;

pub use self::commands::{execution, input, write_input};
use super::call::{Call, Op, Reply};
use super::error::{ApiError, Result};

pub async fn answer(call: &Call) -> Result<Reply> {
    match call.op {
        Op::Regions => Ok(account::regions()),
        Op::Orgs => Ok(account::orgs(call)),
        Op::User => Ok(account::user(call)),
        Op::Stats => account::stats(call),
        Op::Runtimes => account::runtimes(call),
        Op::Create => create::create(call).await,
        Op::Lookup => listing::lookup(call),
        Op::Get => listing::get(call).await,
        Op::GetStatus => listing::status(call).await,
        Op::List | Op::ListRegional => listing::list(call),
        Op::Events => listing::events(call),
        Op::Delete => lifecycle::delete(call).await,
        Op::Pause => lifecycle::pause(call).await,
        Op::Resume => lifecycle::resume(call).await,
        Op::SetEnv => lifecycle::set_env(call).await,
        Op::Exec => commands::exec(call).await,
        Op::GetExecution => commands::get_execution(call).await,
        Op::ListExecutions => commands::list_executions(call),
        Op::CreateJob => commands::create_job(call).await,
        Op::GetJob => commands::get_job(call),
        Op::ListJobs => commands::list_jobs(call),
        Op::StopJob => commands::stop_job(call).await,
        Op::ReadStdout | Op::ReadStderr => commands::read_output(call),
        Op::CreateInput => Ok(commands::create_input(call)),
        Op::ListFiles => files::list(call).await,
        Op::ReadFile => files::read(call).await,
        Op::WriteFiles => files::write(call).await,
        Op::Mkdir => files::mkdir(call).await,
        Op::Rm | Op::Rmdir => files::remove(call).await,
        Op::Upload => files::upload(call).await,
        Op::Download => files::download(call).await,
        Op::CreateCheckpoint => checkpoints::create(call).await,
        Op::ListCheckpoints => checkpoints::list(call).await,
        Op::Restore => checkpoints::restore(call).await,
        Op::DeleteCheckpoint => checkpoints::delete(call).await,
        Op::CreateSnapshot => snapshots::create(call).await,
        Op::GetSnapshot => snapshots::get(call),
        Op::ListSnapshots => snapshots::list(call),
        Op::TagSnapshot => snapshots::tag(call),
        Op::DeleteSnapshot => snapshots::delete(call),
        Op::StartBuild => builds::start(call),
        Op::UploadBuild => builds::upload(call).await,
        Op::FinishBuild => builds::finish(call),
        Op::CheckPackages => packages::check(call),
        Op::ReadPort => ports::read(call).await,
        Op::CreateTask => tasks::create(call).await,
        Op::GetTask => tasks::get(call),
        Op::ListTasks => tasks::list(call),
        Op::UpdateTask => tasks::update(call).await,
        Op::DeleteTask => tasks::delete(call).await,
        // The server has already given the body to `write_input`, as it arrived.
        Op::WriteInput => Ok(Reply::done()),
        Op::Unknown => Err(ApiError::new(
            404,
            "the emulator has no route for this method and path",
        )),
    }
}

/// Whether a name is made of letters, digits and these marks, and is not empty.
fn is_plain(name: &str, marks: &str) -> bool {
    let is_allowed = |it: char| it.is_ascii_alphanumeric() || marks.contains(it);
    !name.is_empty() && name.chars().all(is_allowed)
}
