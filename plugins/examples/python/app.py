"""A plugin in Python. It uses the WIT interface directly; docs/plugins.md says how to build it."""

import json
from typing import Any

import wit_world
from wit_world.imports import agentuity, check, draw


def run(name: str, *values: tuple[str, str]) -> Any:
    """Runs a command of the host's table on the step's sandbox, and returns its JSON."""
    command = agentuity.Command(name)
    for parameter, value in values:
        command.set(parameter, value)
    return json.loads(command.start().wait().json() or "{}")


def variable_is_replaced(context: dict[str, Any]) -> None:
    name = context["prefix"] + "VALUE"
    first, second = (draw.text("ab =&é", 1, 20) for _ in range(2))
    run("env", ("set", f"{name}={first}"))
    run("env", ("set", f"{name}={second}"))
    output = run("exec", ("argv", "printenv"), ("argv", name)).get("output")
    check.assert_(
        output == second + "\n",
        "a variable that is set twice does not have its second value",
        "inconsistent-state",
        repr(second + "\n"),
        repr(output),
    )


class WitWorld(wit_world.WitWorld):
    def list_actions(self) -> list[wit_world.Action]:
        return [
            wit_world.Action(
                id="py-replace",
                category="Environment",
                description="Sets a variable twice",
                grants=["file"],
                attributes=[],
            )
        ]

    def run_action(self, id: str, context: str) -> None:
        variable_is_replaced(json.loads(context))
