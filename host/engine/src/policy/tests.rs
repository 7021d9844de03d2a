//! What the policy lets through, and what it refuses and why.

use std::time::Duration;

use agentuity::command::{Ending, Entry, EntryKind};
use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;

const OWN: &str = "sbx_own";

fn scope(grants: &[Grant]) -> Scope {
    Scope::new(Terms {
        sandbox_id: OWN.into(),
        org: "org_test".into(),
        region: "usw".into(),
        runtimes: vec!["bun:1".into()],
        grants: grants.iter().copied().collect(),
        limits: Limits::default(),
        name_stem: "fuzz-test-x".into(),
    })
}

fn granted() -> Scope {
    scope(&Grant::iter().collect_vec())
}

fn request(command: &str, values: &[(&str, &str)]) -> Request {
    Request {
        command: command.into(),
        values: values
            .iter()
            .map(|&(name, value)| (name.into(), value.into()))
            .collect(),
        ..Request::default()
    }
}

/// Each entry is a file's path, or `path -> target`.
fn upload(command: &str, values: &[(&str, &str)], entries: &[&str]) -> Request {
    let entry = |text: &&str| {
        let (path, kind, content) = match text.split_once(" -> ") {
            Some((path, target)) => (path, EntryKind::Symlink, target),
            None => (*text, EntryKind::File, "content"),
        };
        Entry {
            path: path.into(),
            kind,
            mode: 0o4755,
            content: content.into(),
        }
    };
    Request {
        entries: entries.iter().map(entry).collect(),
        ..request(command, values)
    }
}

fn tree(entries: &[&str]) -> Request {
    upload(
        "fs cp in",
        &[("path", "/d"), ("recursive", "true")],
        entries,
    )
}

fn spoilt(command: &str, form: &str) -> Request {
    Request {
        invalid: Some(form.into()),
        ..request(command, &[])
    }
}

fn answer(scope: &mut Scope, request: Request, reply: Value) {
    let call = scope.admit(request).unwrap();
    scope.observe(
        &call,
        &Reply {
            json: Some(reply),
            ..Reply::silent(Ending::Exited(0))
        },
    );
}

#[track_caller]
fn assert_denied(scope: &mut Scope, request: Request, reason: &str) {
    let denied = scope.admit(request).unwrap_err().to_string();
    assert!(denied.contains(reason), "{denied}");
}

#[test]
fn no_grant_opens_a_route_out_of_the_step() {
    let long = "x".repeat(128 << 10);
    for (request, reason) in [
        (
            request("snapshot generate", &[]),
            "not in the command table",
        ),
        (
            request("task create", &[("title", "x")]),
            "for the host alone",
        ),
        (
            request("get", &[("sandbox", "sbx_other")]),
            "not this step's",
        ),
        (
            request("get", &[("sandbox", OWN), ("sandbox", OWN)]),
            "takes one value",
        ),
        (
            request("get", &[("org-id", "org_other")]),
            "no parameter `org-id`",
        ),
        (request("delete", &[]), "the host's to delete"),
        (spoilt("delete", "unknown-flag"), "the host's to delete"),
        (
            spoilt("delete", "bad-duration"),
            "nothing that `bad-duration` could spoil",
        ),
        (
            request("snapshot delete", &[("snapshot", OWN)]),
            "not this step's",
        ),
        (
            request("create", &[("snapshot", "base:latest")]),
            "not this step's",
        ),
        (request("create", &[("name", "mine")]), "is not this step's"),
        (
            request("create", &[("runtime", "other:1")]),
            "none of bun:1",
        ),
        (request("create", &[("memory", "64Gi")]), "up to 1Gi"),
        (request("create", &[("memory", "1e12")]), "up to 1Gi"),
        (request("create", &[("cpu", "2")]), "up to 1000m"),
        (
            request("create", &[("idle-timeout", "0")]),
            "from 1s to 20m",
        ),
        (
            request("create", &[("paused-timeout", "1m24h")]),
            "from 1s to 20m",
        ),
        (
            request("create", &[("env", "A=${secret:KEY}")]),
            "the org's secrets",
        ),
        (request("create", &[("network", "false")]), "is a switch"),
        (request("exec", &[]), "`argv` is missing"),
        (request("exec", &[("argv", "--ai-help")]), "its own flag"),
        (request("exec", &[("argv", "--dir=/etc")]), "its own flag"),
        (request("exec", &[("argv", "a\0")]), "NUL"),
        (request("exec", &[("argv", &long)]), "longer than"),
        (
            request("exec", &[("argv", &long[..100_000]); 6]),
            "a command line holds",
        ),
        (
            request("exec", &[("argv", "true"), ("timeout", "-5s")]),
            "must be a duration",
        ),
        (request("run", &[("argv", "--project-id")]), "its own flag"),
        (request("fs ls", &[("path", "--help=json")]), "its own flag"),
        (
            request("checkpoint delete", &[("checkpoint", "..")]),
            "change the URL",
        ),
        (
            request("checkpoint delete", &[("checkpoint", "")]),
            "change the URL",
        ),
        (
            request("checkpoint restore", &[("checkpoint", "a/%2E%2e/b")]),
            "change the URL",
        ),
        (upload("get", &[], &["a"]), "uploads nothing"),
        (
            upload("fs cp in", &[("path", "/f")], &["a -> b"]),
            "takes one file",
        ),
        (upload("create", &[], &["a -> b"]), "is not a file"),
        (
            upload("create", &[], &["a:/etc/passwd"]),
            "reads a local path",
        ),
        (tree(&["/etc/passwd"]), "relative path"),
        (tree(&["a/../../b"]), "relative path"),
        (tree(&["..\\..\\b"]), "turns into `/`"),
        (tree(&["\\etc\\passwd"]), "turns into `/`"),
        (tree(&["@/tmp/a.tar"]), "local archive"),
        (tree(&["a", "a"]), "twice"),
        (tree(&["a/b", "a -> c"]), "beneath a file or a link"),
        (tree(&["a -> /etc"]), "could lead out"),
        (tree(&["d/a -> ../../b"]), "could lead out"),
        (tree(&["a -> .", "b -> a/.."]), "could lead out"),
    ] {
        assert_denied(&mut granted(), request, reason);
    }
}

#[test]
fn hard_but_honest_input_passes_unchanged() {
    let long = "長".repeat(40_000);
    for text in [
        "",
        "help",
        "-h",
        "--help",
        "-v",
        "--json",
        "--",
        "a 'b' \"c\"\n",
        "@a",
        "sbx_a:b",
        "${A:-b}",
        "{{a}}",
        "../a",
        &long,
    ] {
        for (command, name) in [("exec", "argv"), ("fs mkdir", "path"), ("env", "set")] {
            let call = scope(&[]).admit(request(command, &[(name, text)])).unwrap();
            assert_eq!(
                call.values,
                [("sandbox", OWN.to_owned()), (name, text.to_owned())]
            );
        }
    }
    for request in [
        request("checkpoint create", &[("checkpoint", "-v1..2 a/b 100%")]),
        tree(&["-a b", "d/@a", "d/up -> ../-a b", "dangling -> ./missing"]),
        upload(
            "fs upload",
            &[],
            &["@a", "a:b", "a\\b", "abs -> /etc/passwd", "out -> ../../x"],
        ),
    ] {
        let call = scope(&[]).admit(request).unwrap();
        assert!(call.entries.iter().all(|entry| entry.mode == 0o755));
    }
}

#[test]
fn a_refusal_names_the_missing_grant() {
    for (request, grant) in [
        (request("list", &[]), Grant::OrgRead),
        (request("snapshot list", &[]), Grant::OrgRead),
        (request("snapshot create", &[]), Grant::Create),
        (request("create", &[("network", "true")]), Grant::Network),
    ] {
        let others = Grant::iter().filter(|&other| other != grant).collect_vec();
        let denied = scope(&others).admit(request.clone()).unwrap_err();
        assert_eq!(denied.missing_grant(), Some(grant));
        assert!(granted().admit(request).is_ok());
    }
}

#[test]
fn what_a_step_creates_is_named_bounded_and_capped() {
    let mut scope = granted();
    let call = scope
        .admit(request("create", &[("disk", "1.5Gi")]))
        .unwrap();
    assert_eq!(
        call.values
            .iter()
            .map(|(name, value)| format!("{name}={value}"))
            .join(" "),
        "disk=1.5Gi memory=500Mi cpu=500m idle-timeout=10m paused-timeout=10m name=fuzz-test-x-1"
    );
    for _ in 1..Limits::default().sandboxes {
        let call = scope.admit(request("run", &[("argv", "true")])).unwrap();
        assert_eq!(call.get("timeout"), Some("60s"));
    }
    assert_denied(&mut scope, request("create", &[]), "`limits.sandboxes`");
    assert_eq!(
        scope
            .admit(request("snapshot create", &[]))
            .unwrap()
            .get("name"),
        Some("fuzz-test-x-5")
    );
}

#[test]
fn only_a_plain_refusal_frees_the_place_of_a_create() {
    for (status, allowed) in [(400, 24), (500, 4)] {
        let mut scope = granted();
        let mut reply = Reply::silent(agentuity::command::Ending::Exited(1));
        reply.error = Some(agentuity::command::ReplyError {
            status: Some(status),
            ..Default::default()
        });
        let create = |_: &u32| {
            let call = scope.admit(request("create", &[]));
            call.map(|call| scope.observe(&call, &reply)).is_ok()
        };
        assert_eq!((0..99).take_while(create).count(), allowed, "{status}");
    }
}

#[test]
fn a_step_may_reuse_its_own_names_and_no_others() {
    let mut scope = granted();
    let (own, other) = ("fuzz-test-x-1", "fuzz-test-y-1");
    let named = |command, name| request(command, &[("name", name)]);
    assert_denied(&mut scope, named("create", own), "is not this step's");
    scope.admit(request("create", &[])).unwrap();

    assert_eq!(
        scope.admit(named("create", own)).unwrap().get("name"),
        Some(own)
    );
    assert!(scope.admit(request("get", &[("sandbox", own)])).is_ok());
    assert_denied(&mut scope, named("create", other), "is not this step's");
    assert_denied(
        &mut scope,
        named("snapshot create", own),
        "is not this step's",
    );
    for (command, name) in [("get", other), ("delete", own), ("pause", own)] {
        assert!(
            scope.admit(request(command, &[("sandbox", name)])).is_err(),
            "{command}"
        );
    }
}

#[test]
fn a_deadline_is_the_command_time_beyond_the_timeout() {
    let call = scope(&[]).admit(request(
        "exec",
        &[("argv", "true"), ("timeout", "1.5m500ms")],
    ));
    assert_eq!(call.unwrap().deadline, Duration::from_millis(150_500));
}

#[test]
fn only_ids_that_are_the_steps_own_are_learnt() {
    let mut scope = granted();
    answer(
        &mut scope,
        request("create", &[]),
        json!({"sandboxId": "sbx_new"}),
    );
    answer(
        &mut scope,
        request("create", &[]),
        json!({"sandboxId": "sbx_a/../b"}),
    );
    answer(
        &mut scope,
        request("list", &[]),
        json!({"sandboxId": "sbx_other"}),
    );
    answer(
        &mut scope,
        request("snapshot list", &[("sandbox", OWN)]),
        json!({"snapshots": [{"snapshotId": "snp_other"}]}),
    );
    let jobs = json!({"jobs": [{"jobId": "job_own", "sandboxId": OWN}, {"jobId": "job_other", "sandboxId": "sbx_other"}]});
    answer(&mut scope, request("job list", &[]), jobs);

    answer(
        &mut scope,
        request("delete", &[("sandbox", "sbx_new")]),
        json!({}),
    );
    answer(
        &mut scope,
        request("get", &[("sandbox", "sbx_new")]),
        json!({}),
    );
    answer(
        &mut scope,
        request("job logs", &[("job", "job_own")]),
        json!({"sandboxId": "sbx_other"}),
    );
    for (command, name, id) in [
        ("get", "sandbox", "sbx_other"),
        ("get", "sandbox", "sbx_a/../b"),
        ("snapshot delete", "snapshot", "snp_other"),
        ("job get", "job", "job_other"),
    ] {
        assert_denied(
            &mut scope,
            request(command, &[(name, id)]),
            "not this step's",
        );
    }
}

#[test]
fn an_unknown_id_is_never_one_that_the_plugin_chose() {
    let mut request = spoilt("delete", "unknown-id");
    request.values.push(("sandbox".into(), "sbx_other".into()));
    let call = scope(&[]).admit(request).unwrap();
    assert_eq!(call.values, [("sandbox", BOGUS.to_owned())]);
}

proptest! {
    #[test]
    fn an_admitted_call_names_nothing_but_the_steps_sandbox(
        op in prop::sample::select(Op::iter().collect_vec()),
        picks in prop::collection::vec((any::<prop::sample::Index>(), "sbx_own|sbx_other|true|[0-9.]{0,3}[mµsGi]{0,2}|\\PC{0,6}"), 0..4),
    ) {
        let params = op.spec().params;
        let picks = picks.iter().filter(|_| !params.is_empty());
        let values = picks.map(|(index, value)| (index.get(params).name, value.as_str())).collect_vec();
        if let Ok(call) = granted().admit(request(&op.to_string(), &values)) {
            for param in params.iter().filter(|param| param.kind.id_prefix().is_some()) {
                prop_assert!(call.all(param.name).all(|id| id == OWN));
            }
        }
    }
}

impl Denied {
    /// The grant that would have allowed the request, if there is one.
    fn missing_grant(&self) -> Option<Grant> {
        match self.reason {
            Reason::Grant { grant, .. } => Some(grant),
            Reason::Rule(_) => None,
        }
    }
}

#[test]
fn a_build_reads_nothing_beyond_its_own_files_and_grows_within_bounds() {
    let build = |values: &[(&str, &str)], entries: &[&str]| {
        let values = [&[("runtime", "bun:1")], values].concat();
        granted()
            .admit(upload("snapshot build", &values, entries))
            .map_err(|it| it.to_string())
    };
    let call = build(
        &[("files", "**/*"), ("variable", "A=${B}"), ("env", "B=$&")],
        &["a/b"],
    )
    .unwrap();
    assert!(call.shell_lines().last().unwrap().contains(" --force "));
    let (references, long) = (
        format!("A={}", "${B}".repeat(100)),
        format!("B={}", "x".repeat(6000)),
    );
    type Values<'a> = &'a [(&'a str, &'a str)];
    let refused: [(Values, &[&str], &str); 7] = [
        (&[("files", "../../*")], &[], "cannot name"),
        (&[], &["a -> /etc/passwd"], "is a link"),
        (&[], &[".git/config"], "`.git`"),
        (&[], &["@a.tar"], "starts with `@`"),
        (
            &[
                ("variable", "A=${B}{secret${C}"),
                ("env", "B=$"),
                ("env", "C=:KEY}"),
            ],
            &[],
            "secrets",
        ),
        (&[("variable", "A=${B}"), ("env", "B=$`")], &[], "doubling"),
        (
            &[("variable", &references), ("env", &long)],
            &[],
            "could pass",
        ),
    ];
    for (values, entries, reason) in refused {
        let denied = build(values, entries).unwrap_err();
        assert!(denied.contains(reason), "{denied}");
    }
}

#[test]
fn a_port_needs_its_grant_and_a_caller_waits_a_minute_at_most() {
    for request in [
        request("create", &[("port", "8000")]),
        request("fetch", &[]),
    ] {
        let denied = scope(&[Grant::Create, Grant::Network])
            .admit(request)
            .unwrap_err();
        assert!(denied.to_string().contains("`port` grant"), "{denied}");
    }
    let exec = |wait| granted().admit(request("exec", &[("argv", "a"), ("read-after", wait)]));
    assert_eq!(exec("1m").unwrap().deadline, Duration::from_mins(2));
    assert!(exec("61s").is_err() && exec("soon").is_err());
}

#[test]
fn a_build_that_names_an_older_snapshot_does_not_make_it_the_steps_own() {
    let mut scope = granted();
    let build = request("snapshot build", &[("runtime", "bun:1")]);
    answer(
        &mut scope,
        build,
        json!({"snapshotId": "snp_theirs", "unchanged": true}),
    );
    assert!(
        scope
            .admit(request("snapshot delete", &[("snapshot", "snp_theirs")]))
            .is_err()
    );
}
