// Mocha's usual reporter, which also writes what formats/events.py reads.
// Its own JSON reporter would replace the output, and does not tell which tests were never reached.
const fs = require("fs");
const path = require("path");

const { Spec } = require(process.env.PATCHGATE_NODE_RUNNER).reporters;
const { appendFileSync } = fs;
const records = path.join(__dirname, "records");
const say = (event) =>
  appendFileSync(records, JSON.stringify({ runner: "node", session: process.pid, ...event }) + "\n");

module.exports = class extends Spec {
  constructor(runner, options) {
    super(runner, options);
    const chosen = require("./node_selection.json");
    for (const kind of chosen.length ? ["suites", "tests"] : []) {
      runner.suite[kind] = runner.suite[kind].filter((each) => chosen.includes(each.file));
    }
    const known = new Map();
    const namesakes = new Map();
    const identity = (attempt) => {
      const test = attempt._retriedTest ?? attempt;
      if (!known.has(test)) {
        const file = test.file ? path.relative("/src", test.file) : "";
        const parts = [file, test.titlePath().slice(0, -1).join(" > "), test.title || "(unnamed)"];
        const count = (namesakes.get(String(parts)) ?? 0) + 1;
        namesakes.set(String(parts), count);
        known.set(test, count > 1 ? [file, parts[1], `${parts[2]} #${count}`] : parts);
      }
      return known.get(test);
    };
    runner.on("start", () => {
      const planned = [];
      // What `--grep` leaves out is not waited for.
      const wanted = (test) => (test.fullTitle().search(runner._grep) >= 0) !== Boolean(runner._invert);
      runner.suite.eachTest((test) => wanted(test) && planned.push(identity(test)));
      say({ planned });
    });
    runner.on("test", (test) => say({ test: identity(test), state: "started" }));
    runner.on("retry", (test) => say({ test: identity(test), state: "retried" }));
    runner.on("pass", (test) => say({ test: identity(test), state: "passed" }));
    runner.on("pending", (test) => say({ test: identity(test), state: "skipped" }));
    runner.on("fail", (test, error) =>
      say({ test: identity(test), state: "failed", text: String(error.stack ?? error.message).slice(0, 8000) }),
    );
    runner.on("end", () => say({ ended: true }));
  }
};
