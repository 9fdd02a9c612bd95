// Follows the log of each unfolded run. A browser allows few connections, so the others hold none.

const streams = new Map();
const scrolled = new WeakSet();

export function followLogs() {
  for (const [log, stream] of streams) {
    if (wanted(log)) continue;
    stream.close();
    streams.delete(log);
  }
  for (const log of document.querySelectorAll("details[open] [data-log]")) {
    if (!scrolled.has(log)) log.scrollTop = log.scrollHeight;
    scrolled.add(log);
    if (wanted(log) && !streams.has(log)) streams.set(log, follow(log));
  }
}

function wanted(log) {
  return !document.hidden && log.isConnected && log.closest("details").open && !("ended" in log.dataset);
}

function follow(log) {
  const stream = new EventSource(`${log.dataset.log}?start=${log.dataset.next}`);
  stream.onmessage = (event) => {
    const { text, next, ended } = JSON.parse(event.data);
    const atTheEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 24;
    if (text) log.append(text);
    if (atTheEnd) log.scrollTop = log.scrollHeight;
    log.dataset.next = next;
    if (ended) log.dataset.ended = "";
    followLogs();
  };
  // Left alone, the browser would reconnect at the old position. The next refresh resumes at the new one.
  stream.onerror = () => {
    stream.close();
    streams.delete(log);
  };
  return stream;
}

document.addEventListener("toggle", followLogs, true);
document.addEventListener("visibilitychange", followLogs);
followLogs();
