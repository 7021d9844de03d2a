//! The calls on which the two drivers are compared. A script's cases run in order, and `$name`
//! stands for the newest sandbox, execution, job, snapshot or task.

use agentuity::command::EntryKind::{Directory, File, Symlink};
use agentuity::command::{Call, Entry, Invalid, Op};

use crate::support::TEST_ORG;
use crate::support::mock::{REGION, entry};

pub struct Case {
    pub call: Call,
    pub succeeds: bool,
    /// Planted in the emulator for this call alone.
    pub fault: Option<&'static str>,
}

/// `values` is `name=value` pairs with `|` between them. Required ids are filled in.
fn case(op: Op, values: &'static str) -> Case {
    let mut call = Call::new(op, TEST_ORG, REGION);
    for name in ["sandbox", "execution", "job", "snapshot", "task"] {
        if op.spec().param(name).is_some_and(|param| param.required) {
            call = call.with(name, format!("${name}"));
        }
    }
    for (name, value) in values.split('|').filter_map(|pair| pair.split_once('=')) {
        call = call.with(name, value);
    }
    Case {
        call,
        succeeds: true,
        fault: None,
    }
}

impl Case {
    fn fails(self) -> Self {
        Case {
            succeeds: false,
            ..self
        }
    }

    fn invalid(mut self, form: Invalid) -> Self {
        self.call.invalid = Some(form);
        self.fails()
    }

    fn with_fault(self, fault: &'static str) -> Self {
        Case {
            fault: Some(fault),
            ..self.fails()
        }
    }

    fn sending(mut self, entries: &[Entry]) -> Self {
        self.call.entries = entries.to_vec();
        self
    }
}

fn binary_file() -> [Entry; 1] {
    [entry("in/data.bin", File, 0o644, &Vec::from_iter(0..=255))]
}

fn tree() -> [Entry; 4] {
    [
        entry("a b/é+%.txt", File, 0o644, b"text"),
        entry("empty", Directory, 0o755, b""),
        entry("link", Symlink, 0o777, b"run.sh"),
        entry("run.sh", File, 0o755, b""),
    ]
}

/// All that run on a service with its default behaviour.
pub fn scripts() -> [Vec<Case>; 6] {
    [
        lifecycle(),
        commands(),
        files(),
        saved_states(),
        tasks(),
        refusals(),
    ]
}

pub fn lifecycle() -> Vec<Case> {
    vec![
        case(Op::Whoami, ""),
        case(Op::RegionList, ""),
        case(Op::RuntimeList, "limit=2|offset=1"),
        case(
            Op::Create,
            "name=fuzz-test-1|description=-v|runtime=bun:1|memory=500Mi|cpu=500m|disk=500Mi",
        )
        .sending(&binary_file()),
        case(
            Op::Create,
            r#"name=fuzz-test-2|network=true|env=A=1=2|metadata={"k":[1]}|idle-timeout=9m|paused-timeout=8m|dependency=hello|port=8000"#,
        ),
        case(Op::Get, ""),
        case(Op::Get, "profile=other-org"),
        case(Op::FsLs, "path=/tmp|profile=empty"),
        case(Op::ExecutionList, "profile=empty"),
        case(Op::Exec, "argv=true|profile=empty"),
        case(
            Op::List,
            "name=fuzz-test|status=idle|limit=1|offset=1|sort=name|direction=asc",
        ),
        case(Op::Env, "set=B=x y&z|set=C=|delete=A"),
        case(Op::Pause, ""),
        case(Op::Resume, ""),
        case(Op::Stats, ""),
        case(Op::Delete, ""),
        case(Op::Events, "limit=3|reverse=true"),
        case(Op::Exec, "argv=true").fails(),
    ]
}

pub fn commands() -> Vec<Case> {
    vec![
        case(Op::Create, "name=fuzz-test-1"),
        case(Op::JobCreate, "argv=sh|argv=-c|argv=echo out; printf 'one\\n\\ntwo' >&2"),
        case(Op::Exec, "argv=sh|argv=-c|argv=echo \"$0\"; echo err >&2; exit 3|argv=--json|timeout=1m"),
        case(Op::ExecutionGet, ""),
        case(Op::Exec, "argv=sleep|argv=60|timeout=300ms"),
        case(Op::ExecutionList, "limit=5"),
        case(Op::JobLogs, "stderr=true|follow=true"),
        case(Op::JobGet, ""),
        case(Op::JobList, "limit=5"),
        case(Op::JobCreate, "argv=sleep|argv=600"),
        case(Op::JobDestroy, "force=true"),
        case(
            Op::Run,
            "argv=sh|argv=-c|argv=echo $A; wc -c in/*; hello; cat; exit 7|stdin=text|stdin-after=100ms|dependency=hello|name=fuzz-test-2|description=d|runtime=bun:1\
             |memory=500Mi|cpu=500m|disk=500Mi|network=true|env=A=1|timeout=1m",
        )
        .sending(&binary_file()),
    ]
}

pub fn files() -> Vec<Case> {
    vec![
        case(Op::Create, "name=fuzz-test-1"),
        case(Op::FsMkdir, "path=/home/agentuity/d/a+b|parents=true"),
        case(Op::FsCpIn, "path=/home/agentuity/d/a+b/|strict=true").sending(&binary_file()),
        case(Op::FsCpIn, "path=/home/agentuity/missing/f|strict=true")
            .sending(&binary_file())
            .fails(),
        case(Op::FsCpOut, "path=/home/agentuity/d/a+b/fuzz-file"),
        case(Op::FsCpOut, "path=/home/agentuity/\": 401 x").fails(),
        case(Op::FsCpIn, "path=/home/agentuity/d/copied/|recursive=true").sending(&tree()),
        case(Op::FsUpload, "path=/home/agentuity/d/tar").sending(&tree()),
        case(Op::FsUpload, "path=/home/agentuity/d/zip|format=zip").sending(&tree()),
        case(Op::FsCpOut, "path=/home/agentuity/d|recursive=true"),
        case(Op::FsDownload, "path=/home/agentuity/d|format=zip"),
        case(Op::FsDownload, "path=/home/agentuity/missing").fails(),
        case(Op::FsLs, "path=/home/agentuity/d/tar"),
        case(Op::FsRm, "path=/home/agentuity/missing"),
        case(Op::FsRmdir, "path=/home/agentuity/d|recursive=true"),
    ]
}

pub fn saved_states() -> Vec<Case> {
    vec![
        case(Op::Create, "name=fuzz-test-1").sending(&binary_file()),
        case(Op::CheckpointCreate, "checkpoint=first"),
        case(Op::CheckpointCreate, "checkpoint=first").fails(),
        case(Op::CheckpointList, ""),
        case(Op::CheckpointRestore, "checkpoint=first"),
        case(Op::CheckpointDelete, "checkpoint=first"),
        case(Op::SnapshotCreate, "name=fuzz-test-s|tag=v1|description=d"),
        case(
            Op::SnapshotList,
            "sandbox=$sandbox|limit=5|offset=0|sort=name|direction=asc",
        ),
        case(
            Op::Run,
            "argv=ls|argv=in|name=fuzz-test-2|snapshot=$snapshot",
        ),
        case(Op::Create, "name=fuzz-test-3|snapshot=$snapshot"),
        case(Op::SnapshotGet, ""),
        case(Op::SnapshotTag, "tag=_v2"),
        case(Op::SnapshotTag, "clear=true"),
        case(Op::SnapshotDelete, ""),
        case(
            Op::SnapshotBuild,
            "runtime=bun:1|name=fuzz-test-b|tag=v1|description=d|files=**/*|files=!*.sh|variable=A=${B}|env=B=1|dependency=hello",
        )
        .sending(&[entry("a/b.txt", File, 0o644, b"text"), entry("a/c.sh", File, 0o755, b"")]),
    ]
}

pub fn tasks() -> Vec<Case> {
    vec![
        case(Op::TaskCreate, "title=-epic|type=epic"),
        case(
            Op::TaskCreate,
            "title=Child|type=bug|priority=high|description=-v\n# é|metadata={\"k\":null}|tag=a|tag=b\
             |parent-id=$task|created-id=c|created-name=C|created-type=agent|assigned-id=user_7",
        ),
        case(
            Op::TaskUpdate,
            "title=New|description=|status=done|priority=low|metadata={}",
        ),
        case(Op::TaskGet, ""),
        case(
            Op::TaskList,
            "type=bug|include=metadata,tags|limit=5|offset=0|created-id=c|deleted=true",
        ),
        case(Op::TaskCreate, "title=t|type=bug|created-id=c").with_fault("task-create-fails"),
        case(Op::TaskList, "").with_fault("unauthorized"),
    ]
}

pub fn refusals() -> Vec<Case> {
    let mut elsewhere = case(Op::Create, "").fails();
    elsewhere.call.region = "nowhere".to_owned();
    vec![
        case(Op::Create, "name=fuzz-test-1"),
        case(Op::Exec, "argv=true").invalid(Invalid::BadDuration),
        case(Op::Create, "").invalid(Invalid::BadDuration),
        case(Op::List, "").invalid(Invalid::BadChoice),
        case(Op::Get, "").invalid(Invalid::UnknownFlag),
        case(Op::FsRm, "path=/f").invalid(Invalid::MissingArgument),
        case(Op::FsCpIn, "path=/f").invalid(Invalid::MissingArgument),
        case(Op::Get, "").invalid(Invalid::UnknownId),
        case(Op::SnapshotGet, "").invalid(Invalid::UnknownId),
        case(Op::Create, "runtime=bun:1").invalid(Invalid::UnknownId),
        case(Op::Create, "name=fuzz-test-2"),
        case(Op::Create, "name=fuzz-test-3").with_fault("quota"),
        case(Op::Env, "set=A").fails(),
        case(Op::JobList, "limit=101").fails(),
        case(Op::SnapshotCreate, "tag=_v").fails(),
        case(Op::FsLs, "").with_fault("outage"),
        case(Op::Get, "").with_fault("unauthorized"),
        elsewhere,
    ]
}

pub fn variations() -> Vec<Case> {
    vec![
        case(Op::Create, "name=fuzz-test-1"),
        case(Op::Pause, ""),
        case(
            Op::Exec,
            "argv=sh|argv=-c|argv=echo out; echo err >&2; exit 1",
        ),
        case(Op::Delete, ""),
        case(Op::Get, "").fails(),
    ]
}
