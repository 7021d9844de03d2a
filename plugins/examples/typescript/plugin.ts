// A plugin in TypeScript. `fuzz-host new --language typescript` starts from this file.

import { type Check, draw, eachInput, Failure, plugin } from "./fuzz-host-sdk.ts";

// The label becomes the bug's title, and the kind gives its priority.
const STALE = new Failure("inconsistent-state", "a variable that is set twice does not have its second value");
const CHANGED = new Failure("corrupt-data", "a file changes on its way in and out");

const variable: Check = {
  name: "variable",
  claim: "A variable has its last value",
  promisedBy: "the help of `env`",
  run(step) {
    const name = step.name("VALUE");
    const value = draw.text("ab =&é", 1, 20);
    step.run("env", { set: `${name}=first` });
    step.run("env", { set: `${name}=${value}` });
    const { output } = step.exec(["printenv", name], { onlyObserves: true });
    STALE.unlessEqual(`${value}\n`, output, { of: "stdout", one_of: [`${value}\n`] });
  },
};

const file: Check = {
  name: "file",
  claim: "A file keeps its bytes",
  run(step) {
    eachInput({ nothing: new Uint8Array(), "any bytes": draw.bytes(1, 1000) }, (content) => {
      step.write(step.path("file"), content);
      CHANGED.unlessEqual(content, step.read(step.path("file")));
    });
  },
};

export const { listActions, runAction } = plugin({
  id: "ts-replace",
  category: "Environment",
  description: "Replaces a variable, and copies a file",
  // This lets its findings be filed as tasks, if the user grants that too.
  grants: ["file"],
  checks: [variable, file],
});
