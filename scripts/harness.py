"""What the measuring scripts share: a release build, and a throwaway place to run it in."""

import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
CLI = ROOT / ".tools/bin/agentuity"
SDK = ROOT / ".tools/cli-2.0.21/node_modules/@agentuity/server"

# Nothing can listen here, and the CLI's own defaults are public hosts.
NOWHERE = "http://127.0.0.1:0"

# A hang is cut off sooner than by default. No honest command without a time-out takes this long.
LIMITS = "[limits]\ncommand_time = '25s'\n"

Json = dict[str, Any]


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def bugs(report: Json) -> list[Json]:
    return [finding for finding in report["findings"] if finding["type"] == "bug"]


def table(head: list[str], rows: list[list[str]]) -> str:
    lines = [head, ["---"] * len(head), *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def known_finder(fault: Json) -> str:
    """The check that docs/detection.md names for it, if any."""
    page = (ROOT / "docs/detection.md").read_text()
    row = re.search(rf"^\| `{fault['name']}` \|.*\| ([A-Z]\d+\.\S+) \|", page, re.MULTILINE)
    return row[1] if row else ""


def full_pass(fault: Json, actions: list[Json]) -> str:
    """The flag for all actions of the fault's speed, from the one that is known to find it."""
    likely = known_finder(fault).split(".")[0]
    wanted = [it["id"] for it in actions if (it["tier"] == "slow") == fault["slow"]]
    return f"--actions={','.join(sorted(wanted, key=lambda id: id != likely))}"


def check_nothing_left(url: str) -> None:
    """Exits if the emulator at this URL still has a sandbox or a snapshot."""
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    state = json.load(direct.open(f"{url}/_emulator/state"))
    if state["live"] or state["snapshots"]:
        sys.exit(f"left behind: {state['live']} sandboxes, {len(state['snapshots'])} snapshots")


class Lab:
    """Runs programs in a temporary folder, with a home of its own and no URL but loopback ones."""

    def __init__(self, binary: Path, folder: Path) -> None:
        self.binary = str(binary)
        self.folder = folder
        (folder / "tmp").mkdir()
        self.env = {
            # It has bun, for the sdk driver and for the emulator's `bun:1`.
            "PATH": f"{os.environ['PATH']}:{ROOT / '.tools/bin'}",
            "FUZZ_HOST_SDK": str(SDK),
            "HOME": str(folder),
            "TMPDIR": str(folder / "tmp"),
            "FUZZ_HOST_PACE": "off",
            # Runs share a history, and must not retest the bugs of one another's faults.
            "FUZZ_HOST_RETESTS": "0",
            "AGENTUITY_SKIP_VERSION_CHECK": "1",
            **{f"AGENTUITY_{api}_URL": NOWHERE for api in ("API", "CATALYST", "STREAM")},
        }

    @contextlib.contextmanager
    def apart(self) -> Iterator["Lab"]:
        """One with its own folder and login, and the same configuration and compiled plugins."""
        with tempfile.TemporaryDirectory(dir=self.folder) as folder:
            os.chmod(folder, 0o711)
            shutil.copy(self.folder / "fuzz-host.toml", folder)
            other = Lab(Path(self.binary), Path(folder))
            other.env |= {
                name: it for name, it in self.env.items() if name.startswith("FUZZ_HOST_")
            }
            other.env["XDG_CACHE_HOME"] = str(self.folder / ".cache")
            other.env["BUN_RUNTIME_TRANSPILER_CACHE_PATH"] = str(self.folder / ".cache/bun")
            yield other

    def start(self, *argv: str) -> subprocess.Popen[str]:
        pipe = subprocess.PIPE
        return subprocess.Popen(
            argv,
            cwd=self.folder,
            env=self.env,
            text=True,
            stdin=subprocess.DEVNULL,
            stdout=pipe,
            stderr=pipe,
        )

    def report(self, *arguments: str) -> Json:
        """The JSON that fuzz-host prints, whatever its exit status."""
        stdout, stderr = self.start(self.binary, *arguments, "--format=json").communicate()
        if not stdout:
            sys.exit(f"fuzz-host {' '.join(arguments)} failed:\n{stderr}")
        report: Json = json.loads(stdout)
        return report

    @contextlib.contextmanager
    def emulator(self, *arguments: str) -> Iterator[str]:
        """Logs in to an emulator in a process of its own, and gives its URL."""
        logged_out = self.env
        with self.start(self.binary, "emulator", "--format=json", *arguments) as process:
            try:
                assert process.stdout
                greeting = json.loads(process.stdout.readline())
                self.env = logged_out | greeting["env"]
                yield greeting["url"]
            finally:
                self.env = logged_out
                process.terminate()


@contextlib.contextmanager
def lab() -> Iterator[Lab]:
    """Builds a release, unless FUZZ_HOST_BINARY names the binary to measure."""
    binary = os.environ.get("FUZZ_HOST_BINARY")
    subprocess.run([ROOT / "scripts/setup", "build", "sandbox", "jq", "cli"], check=True)
    if not binary:
        subprocess.run(
            ["cargo", "build", "--locked", "--release", "--target-dir=target"], cwd=ROOT, check=True
        )
    with tempfile.TemporaryDirectory(prefix="fuzz-host-lab-") as folder:
        # Under root, the emulator's commands run as `nobody`, who must reach their storage.
        os.chmod(folder, 0o711)
        yield Lab(Path(binary or ROOT / "target/release/fuzz-host").resolve(), Path(folder))
