// A reporter for `node --test` that writes what formats/events.py reads.
import { appendFileSync, existsSync, readFileSync } from "node:fs";
import { basename, relative } from "node:path";
import { fileURLToPath } from "node:url";

const records = new URL("records", import.meta.url);
const say = (event) =>
  appendFileSync(records, JSON.stringify({ runner: "node", session: process.pid, ...event }) + "\n");
const pathOf = (file) => (file.startsWith("file:") ? fileURLToPath(file) : file);

export default async function* (source) {
  const titles = [];
  const printed = new Map();
  const namesakes = new Map();
  say({ planned: [] });
  for await (const { type, data } of source) {
    const path = pathOf(data.file ?? "");
    if (type === "test:stderr") printed.set(basename(path), (printed.get(basename(path)) ?? "") + data.message);
    if (type === "test:start") titles[data.nesting] = data.name;
    if (type !== "test:pass" && type !== "test:fail") continue;

    const error = data.details?.error;
    const failed = type === "test:fail" && error?.failureType !== "subtestsFailed";
    const skipped = data.skip !== undefined || data.todo !== undefined;
    const file = path ? relative("/src", path) : "";
    let test = [file, titles.slice(0, data.nesting).join(" > "), data.name];
    let text = String(error?.cause?.stack ?? error?.cause ?? error?.message ?? data.skip ?? "");

    if (data.nesting === 0 && path.endsWith(data.name) && basename(path) === basename(data.name)) {
      // A file is reported as a test if it fails by itself, or if it declared none.
      if (!failed && existsSync(path) && readFileSync(path, "utf8").includes("node:test")) continue;
      test = [file, "", failed ? "" : basename(file)];
      text = printed.get(basename(path)) || text;
    } else if (data.details?.type === "suite" && !failed) {
      continue;
    }
    const count = (namesakes.get(String(test)) ?? 0) + 1;
    namesakes.set(String(test), count);
    if (count > 1 && test[2]) test[2] += ` #${count}`;
    say({ test, state: skipped ? "skipped" : failed ? "failed" : "passed", text: text.slice(0, 8000), line: data.line });
  }
  say({ ended: true });
}
