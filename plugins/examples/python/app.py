"""A plugin in Python. `fuzz-host new --language python` starts from this file."""

from fuzz_host_sdk import Action, Failure, Plugin, Step, draw, each_input

# The label becomes the bug's title, and the kind gives its priority.
STALE = Failure("inconsistent-state", "a variable that is set twice does not have its second value")
CHANGED = Failure("corrupt-data", "a file changes on its way in and out")

# The `file` grant lets its findings be filed as tasks, if the user grants that too.
action = Action("py-replace", "Environment", "Replaces variables and files", grants=["file"])


@action.check("variable", "A variable has its last value", promised_by="the help of `env`")
def variable(step: Step) -> None:
    name = step.name("VALUE")
    first, second = (draw.text("ab =&é", 1, 20) for _ in range(2))
    step.run("env", set=f"{name}={first}")
    step.run("env", set=f"{name}={second}")
    printed = step.run("exec", argv=["printenv", name], only_observes=True).get("output")
    STALE.unless_equal(second + "\n", printed, judged={"of": "stdout", "one_of": [second + "\n"]})


@action.check("file", "A file has its last content")
def file(step: Step) -> None:
    def replace(content: bytes) -> None:
        step.write(step.path("file"), b"the first content")
        step.write(step.path("file"), content)
        CHANGED.unless_equal(content, step.read(step.path("file")))

    each_input({"nothing": b"", "any bytes": draw.bytes(1, 1000)}, replace)


class WitWorld(Plugin):
    actions = (action,)
