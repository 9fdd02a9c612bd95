// Node loads this into every process of a check. In Jest, Vitest or Mocha, it asks for results that we can read.
const fs = require("fs");
const path = require("path");

function chosen() {
  return JSON.parse(fs.readFileSync(path.join(__dirname, "node_selection.json"), "utf8"));
}

function reportingInJson(options, filters) {
  const given = process.argv.slice(2);
  if (given.some((word) => /^(--outputFile|--listTests|--showConfig|--version|bench$|list$)/.test(word))) return;
  const report = path.join(__dirname, `node-${process.pid}.json`);
  // A run that stops at its first failure would leave tests out, and Jest would then write no report.
  const bails = (word) => /^(--bail(=.*)?|-b)$/.test(word);
  const kept = given.filter((word, at) => !bails(word) && !(/^\d+$/.test(word) && bails(given[at - 1])));
  const tolerant = filters.length && !kept.includes("--passWithNoTests") ? ["--passWithNoTests"] : [];
  process.argv.splice(2, Infinity, ...kept, ...tolerant, ...options(report), ...filters);
  process.on("exit", () => {
    const content = fs.existsSync(report) ? fs.readFileSync(report, "base64") : "";
    fs.appendFileSync(path.join(__dirname, "records"), JSON.stringify({ runner: "jest", report: content }) + "\n");
  });
}

const runners = {
  jest: () =>
    reportingInJson(
      (report) => ["--bail=0", "--testLocationInResults", "--json", `--outputFile=${report}`],
      chosen().map((file) => file.replace(/[^\w/-]/g, "\\$&")),
    ),
  vitest: (root) => {
    // Its first versions refuse the option.
    const bail = /^0\.([0-2]?\d|30)\./.test(require(path.join(root, "package.json")).version) ? [] : ["--bail=0"];
    const options = (report) => [...bail, "--reporter=default", "--reporter=json", `--outputFile.json=${report}`];
    reportingInJson(options, chosen());
  },
  mocha: () => process.argv.push("--reporter", path.join(__dirname, "mocha_reporter.cjs")),
};

const script = process.argv[1] && fs.existsSync(process.argv[1]) ? fs.realpathSync(process.argv[1]) : "";
const found = /^(.*\/(jest|vitest|mocha)(?:-cli)?)\/(?:bin\/)?_?\2(?:\.[cm]?js)?$/.exec(script);
// The variable keeps us out of the runner's workers, and out of a runner that a test starts.
if (found && !process.env.PATCHGATE_NODE_RUNNER) {
  process.env.PATCHGATE_NODE_RUNNER = found[1];
  runners[found[2]](found[1]);
}
