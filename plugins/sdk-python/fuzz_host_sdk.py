"""Write test actions for fuzz-host in Python.

A failed assertion, a skip, or an error reply that was not asked for ends the check and never
returns. The host then starts the action again for the checks that are left.
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import wit_world
from wit_world.imports import agentuity, draw
from wit_world.imports import check as host

__all__ = ["Action", "Failure", "Plugin", "Step", "draw", "each_input", "note", "skip"]

T = TypeVar("T")
Judgement = dict[str, object] | None

note = host.note
skip = host.skip


@dataclass(frozen=True)
class Failure:
    """What an assertion reports. The label is the task's title, so keep drawn values out of it.

    The kind gives the priority; wit/plugin.wit lists the kinds.
    """

    kind: str
    label: str

    def unless(self, holds: bool, expected: str, actual: object, judged: Judgement = None) -> None:
        """`judged` lets the bug's script give a verdict. wit/plugin.wit describes it, at `judge`."""
        if judged and not holds:
            host.judge(json.dumps(judged))
        host.assert_(holds, self.label, self.kind, expected, repr(actual))

    def unless_equal(self, expected: object, actual: object, judged: Judgement = None) -> None:
        self.unless(expected == actual, repr(expected), actual, judged)


def each_input(kinds: dict[str, T], test: Callable[[T], object]) -> None:
    """Tests each kind of input, so that one which fails hides no other."""
    for kind, value in kinds.items():
        if host.begin_input(kind):
            test(value)
            host.end()


class Step:
    """One execution of one check, with a folder and names that are its alone."""

    def __init__(self, context: dict[str, Any], suffix: str, shared: dict[str, Any]) -> None:
        self.context = context
        self._suffix = suffix
        self._shared = shared
        self._has_folder = False

    def name(self, suffix: str) -> str:
        """A name for a variable or a checkpoint."""
        return f"{self.context['prefix']}{self._suffix}_{suffix}"

    def path(self, relative: str) -> str:
        """A path in the check's folder, which the first call makes."""
        folder = f"{self.context['folder']}_{self._suffix}"
        if not self._has_folder:
            self._has_folder = True
            self.run("fs mkdir", path=folder, parents=True, incidental=True)
        return f"{folder}/{relative}"

    def shared(self, name: str, make: Callable[["Step"], T]) -> T:
        """What the set-up of this name has made. The first check that asks runs `make`."""
        host.begin_set_up(name)
        if name not in self._shared:
            self._shared[name] = make(Step(self.context, name.replace("-", "__"), self._shared))
        host.end()
        made: T = self._shared[name]
        return made

    def run(
        self, command: str, incidental: bool = False, only_observes: bool = False, **values: object
    ) -> Any:
        """Runs a row of the command table, and gives its JSON. An error reply is a bug.

        A list repeats its parameter, and `_` in a parameter's name stands for `-`.
        """
        call = _command(command, values)
        if incidental:
            call.incidental()
        if only_observes:
            call.only_observes()
        return json.loads(call.start().wait().json() or "{}")

    def refusal(self, command: str, **values: object) -> Any:
        """Runs a command that may fail, and gives its error, or `None` if it succeeds."""
        call = _command(command, values)
        call.expect_failure()
        return json.loads(call.start().wait().error() or "null")

    def write(self, path: str, content: bytes) -> None:
        call = _command("fs cp in", {"path": path})
        call.attach(agentuity.Entry("file", "file", 0o644, content))
        call.start().wait()

    def read(self, path: str) -> bytes | None:
        entries = _command("fs cp out", {"path": path}).start().wait().entries()
        return entries[0].content if entries else None


def _command(name: str, values: dict[str, object]) -> agentuity.Command:
    command = agentuity.Command(name)
    for parameter, value in values.items():
        for item in value if isinstance(value, list) else [value]:
            if item is not None and item is not False:
                command.set(parameter.replace("_", "-"), "true" if item is True else str(item))
    return command


Body = Callable[[Step], None]


@dataclass
class Action:
    """A list of checks, which run in the order in which they are declared."""

    id: str
    category: str
    description: str
    grants: Sequence[str] = ()
    checks: list[tuple[dict[str, str | None], Body]] = field(default_factory=list, init=False)

    def check(
        self, name: str, claim: str, promised_by: str | None = None
    ) -> Callable[[Body], Body]:
        """Declares a check. Without a source, its failure is a bug of low priority."""

        def declare(body: Body) -> Body:
            self.checks.append(({"name": name, "claim": claim, "source": promised_by}, body))
            return body

        return declare


class Plugin(wit_world.WitWorld):
    """Subclass it as `WitWorld`, which is the name that componentize-py looks for."""

    actions: Sequence[Action] = ()

    def list_actions(self) -> list[wit_world.Action]:
        def describe(action: Action) -> wit_world.Action:
            checks = [("check", json.dumps(declared)) for declared, _ in action.checks]
            return wit_world.Action(
                action.id, action.category, action.description, list(action.grants), checks
            )

        return [describe(action) for action in self.actions]

    def run_action(self, id: str, context: str) -> None:
        checks = next(action.checks for action in self.actions if action.id == id)
        if not checks:
            raise ValueError(f"{id} has no checks")
        shared: dict[str, Any] = {}
        for number, (declared, body) in enumerate(checks, 1):
            if host.begin(str(declared["name"])):
                body(Step(json.loads(context), f"c{number}", shared))
                host.end()
