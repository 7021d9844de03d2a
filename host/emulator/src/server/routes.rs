//! Which method and path is which operation.

use axum::routing::MethodFilter;

use crate::call::Op;

const GET: MethodFilter = MethodFilter::GET;
const POST: MethodFilter = MethodFilter::POST;
const PUT: MethodFilter = MethodFilter::PUT;
const PATCH: MethodFilter = MethodFilter::PATCH;
const DELETE: MethodFilter = MethodFilter::DELETE;

/// Each is served at the root and under `/region/{region}`.
#[rustfmt::skip]
pub const ROUTES: &[(MethodFilter, &str, Op)] = &[
    (GET,    "/cli/region",                                   Op::Regions),
    (GET,    "/cli/organization",                             Op::Orgs),
    (GET,    "/cli/auth/user",                                Op::User),
    (GET,    "/cli/sandbox",                                  Op::List),
    (GET,    "/cli/sandbox/{sandbox}",                        Op::Lookup),
    (GET,    "/services/stats/{item}",                        Op::Stats),
    (GET,    "/sandbox/runtimes",                             Op::Runtimes),
    (POST,   "/sandbox",                                      Op::Create),
    (GET,    "/sandbox",                                      Op::ListRegional),
    (GET,    "/sandbox/{sandbox}",                            Op::Get),
    (DELETE, "/sandbox/{sandbox}",                            Op::Delete),
    (GET,    "/sandbox/status/{sandbox}",                     Op::GetStatus),
    (POST,   "/sandbox/{sandbox}/pause",                      Op::Pause),
    (POST,   "/sandbox/{sandbox}/resume",                     Op::Resume),
    (PATCH,  "/sandbox/env/{sandbox}",                        Op::SetEnv),
    (GET,    "/sandbox/sandboxes/{sandbox}/events",           Op::Events),
    (POST,   "/sandbox/{sandbox}/execute",                    Op::Exec),
    (GET,    "/sandbox/execution/{item}",                     Op::GetExecution),
    (GET,    "/sandbox/sandboxes/{sandbox}/executions",       Op::ListExecutions),
    (POST,   "/sandbox/sandboxes/{sandbox}/jobs",             Op::CreateJob),
    (GET,    "/sandbox/sandboxes/{sandbox}/jobs",             Op::ListJobs),
    (GET,    "/sandbox/sandboxes/{sandbox}/jobs/{item}",      Op::GetJob),
    (DELETE, "/sandbox/sandboxes/{sandbox}/jobs/{item}",      Op::StopJob),
    (POST,   "/streams",                                      Op::CreateInput),
    (PUT,    "/streams/{item}",                               Op::WriteInput),
    (GET,    "/streams/{item}/stdout",                        Op::ReadStdout),
    (GET,    "/streams/{item}/stderr",                        Op::ReadStderr),
    (GET,    "/fs/list/{sandbox}",                            Op::ListFiles),
    (GET,    "/fs/{sandbox}",                                 Op::ReadFile),
    (POST,   "/fs/{sandbox}",                                 Op::WriteFiles),
    (POST,   "/fs/mkdir/{sandbox}",                           Op::Mkdir),
    (POST,   "/fs/rm/{sandbox}",                              Op::Rm),
    (POST,   "/fs/rmdir/{sandbox}",                           Op::Rmdir),
    (POST,   "/fs/upload/{sandbox}",                          Op::Upload),
    (GET,    "/fs/download/{sandbox}",                        Op::Download),
    (POST,   "/sandbox/{sandbox}/checkpoint",                 Op::CreateCheckpoint),
    (GET,    "/sandbox/checkpoints/{sandbox}",                Op::ListCheckpoints),
    (POST,   "/sandbox/{sandbox}/checkpoint/{item}/restore",  Op::Restore),
    (DELETE, "/sandbox/{sandbox}/checkpoint/{item}",          Op::DeleteCheckpoint),
    (POST,   "/sandbox/{sandbox}/snapshot",                   Op::CreateSnapshot),
    (GET,    "/sandbox/snapshots",                            Op::ListSnapshots),
    (GET,    "/sandbox/snapshots/{item}",                     Op::GetSnapshot),
    (PATCH,  "/sandbox/snapshots/{item}",                     Op::TagSnapshot),
    (DELETE, "/sandbox/snapshots/{item}",                     Op::DeleteSnapshot),
    (POST,   "/sandbox/snapshots/build",                      Op::StartBuild),
    (PUT,    "/uploads/{item}",                               Op::UploadBuild),
    (POST,   "/sandbox/snapshots/{item}/finalize",            Op::FinishBuild),
    (POST,   "/cli/validate/apt-dependencies",                Op::CheckPackages),
    (GET,    "/ports/{sandbox}",                              Op::ReadPort),
    (POST,   "/task",                                         Op::CreateTask),
    (GET,    "/task",                                         Op::ListTasks),
    (GET,    "/task/{item}",                                  Op::GetTask),
    (POST,   "/task/delete/{item}",                           Op::DeleteTask),
    (PATCH,  "/task/{item}",                                  Op::UpdateTask),
];
