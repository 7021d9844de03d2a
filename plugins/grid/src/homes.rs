//! Every runtime, and what real work leaves in a home or sends to it.

use fuzz_host_checks::command::{self, HOME};
use fuzz_host_checks::{errors, file_lost, lifecycle, saving};
use fuzz_host_sdk::{
    Check, Entry, EntryKind, Failure, Judgement, Kind, Sandbox, Tree, check, generate,
    incidentally, org,
};

/// Few enough for the host's limit on sandboxes.
const MAX_RUNTIMES: usize = 20;

/// A service may give any of these a treatment of its own, such as a cache or a mount.
const TOOL_FOLDERS: &str = ".bun .npm .cache .local .config .cargo .venv .git .ssh .agentuity node_modules __pycache__ app dist build target tmp";

pub const RUNTIMES: Check = Check::new(
    "runtimes",
    "Each listed runtime starts, and its own tool answers",
    |step| {
        for runtime in step.runtimes().into_iter().take(MAX_RUNTIMES) {
            check::input(runtime, || {
                let sandbox = lifecycle::ready(
                    org::create()
                        .with("runtime", runtime)
                        .with("memory", "1Gi")
                        .with("disk", "2Gi"),
                );
                command::answers(&sandbox);
                tool_answers(&sandbox, runtime);
                incidentally(|| lifecycle::delete(&sandbox));
            });
        }
    },
)
.promised_by("the help of `runtime list`");

/// No source names a runtime's tool. For these three it is plain, and of any other only a tool
/// with the runtime's own name is tried, if there is one.
fn tool_answers(sandbox: &Sandbox, runtime: &str) {
    const SILENT: Failure =
        Failure::new(Kind::Unresponsive, "a runtime's own tool does not answer");
    let name = runtime.split(':').next().unwrap_or(runtime);
    let tool = match name {
        "python" => "python3",
        "bun" | "node" => name,
        _ if command::read(sandbox, &format!("command -v {}", command::quote(name))).is_empty() => {
            return;
        }
        _ => name,
    };
    let output = sandbox
        .exec([tool, "--version"])
        .with("timeout", "30s")
        .only_observes()
        .run();
    let failure = SILENT.judged(Judgement::field("exitCode", [0]));
    check::that(
        failure,
        output.exit_code() == Some(0),
        format_args!("`{tool} --version` exits with 0"),
        output,
    );
}

pub const TOOLS: Check = Check::new(
    "tool-folders",
    "The folders of tools outlive a pause, a restore and a snapshot",
    |_| {
        let sandbox = lifecycle::ready(org::create().incidental());
        let each = |script: &str| format!("cd {HOME}; for d in {TOOL_FOLDERS}; do {script}; done");
        let fill = "mkdir -p $d/install/cache $d/bin; echo a > $d/install/cache/a; ln -f $d/install/cache/a $d/bin/a; ln -sf a $d/bin/b; chmod 444 $d/bin/a";
        command::shell(&sandbox, &each(fill));
        let is_whole = |sandbox: &Sandbox, after: &'static str| {
            let output = sandbox
                .shell(&each("[ -s $d/install/cache/a ] || echo $d"))
                .only_observes()
                .run();
            command::exits(&output, 0);
            check::that(
                file_lost(after).judged(command::printed(&output, "")),
                output.stdout().is_empty(),
                "a file in each folder",
                output.stdout(),
            );
        };
        saving::outlives_each(&sandbox, &each("rm -rf $d/install $d/bin"), is_whole);
    },
);

pub const ARCHIVES: Check = Check::new(
    "archives",
    "A tar archive carries links, modes and empty folders",
    |step| {
        let (sandbox, lost) = (step.sandbox(), |what, way| {
            Failure::composed(
                Kind::CorruptData,
                format!("{what} is lost or changed in a tar archive that is {way}"),
            )
        });
        let file = ("file", Entry::file("text").with_mode(0o600));
        let kinds = [
            ("a link", Entry::link("file"), "readlink", "file\n"),
            (
                "an empty folder",
                Entry::folder(),
                "stat -c %F",
                "directory\n",
            ),
            (
                "a file's mode",
                Entry::file("text").with_mode(0o640),
                "stat -c %a",
                "640\n",
            ),
        ];
        for (number, (kind, entry, look, right)) in kinds.into_iter().enumerate() {
            check::input(kind, || {
                let folder = step.path(&number.to_string());
                sandbox.make_folder(&folder).incidental().run();
                let tree = Tree::from_iter([file.clone(), ("it", entry.clone())]);
                if errors::may_refuse(sandbox.upload_archive(&folder, &tree), "").is_some() {
                    let output = sandbox
                        .shell(&format!("{look} {folder}/it 2>/dev/null"))
                        .only_observes()
                        .run();
                    check::equal(
                        lost(kind, "uploaded").judged(Judgement::stdout([right])),
                        right,
                        output.stdout(),
                    );
                    let tree = sandbox.download_archive(&folder).run();
                    let is_same = |it: &Entry| {
                        (it.kind(), it.content()) == (entry.kind(), entry.content())
                            && (it.kind() != EntryKind::File || it.mode() == entry.mode())
                    };
                    check::that(
                        lost(kind, "downloaded"),
                        tree.get("it").is_some_and(is_same),
                        format_args!("{entry:?}"),
                        tree.get("it"),
                    );
                }
            });
        }
    },
);

/// The CLI has no flag for this, so the host sends it to the API itself.
pub const FILES_WITH_EXEC: Check = Check::new(
    "files-with-exec",
    "A command finds the files that came with it",
    |step| {
        const LOST: Failure = Failure::new(
            Kind::SilentFailure,
            "a file that is sent with a command is lost or changed",
        );
        let (name, content) = (step.name("file"), generate::dense_content());
        let call = step
            .sandbox()
            .shell(&command::encoding(&command::cat_attached(&name)));
        let output = call.attach(&name, &Entry::file(content.clone())).run();
        check::same_bytes(LOST, content, command::decoded(&output));
    },
)
.promised_by("the API reference, Execute Command");
