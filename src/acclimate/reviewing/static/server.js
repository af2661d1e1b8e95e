// The calls to the server, and its latest state, which is the only record of the answers.

import { part, setText } from "./dom.js";

const POLL_MS = 1000,
  BUSY_POLL_MS = 300,
  NOT_SAVED = "Not saved.";
const watchers = [];
let asked = 0,
  heard = 0,
  timer,
  lastError = "";
export let state = null;

export async function call(path, body) {
  const options = body === undefined ? {} : { method: "POST", body: JSON.stringify(body) };
  const response = await fetch(path, options).catch(() => null);
  if (response?.ok) return path === "result" ? response.text() : response.json();
  const gone = !response || response.status === 403;
  const told = gone ? null : await response.json().catch(() => null);
  const message = gone
    ? "acclimate review has stopped. Start it again, and open the address that it prints."
    : (told?.error ?? "The server failed; its terminal says why.");
  throw Object.assign(new Error(message), { conflict: response?.status === 409 });
}

export const say = (text) => setText(part("#said"), text);
export const fail = (text) => setText(part("#failure"), text);
export const watch = (watcher) => watchers.push(watcher);

// Replies may overtake each other, and only a later request's may replace the state.
async function withState(request, pick = (reply) => reply) {
  const turn = ++asked,
    reply = await request();
  if (turn > heard && !(pick(reply).version < state?.version)) {
    const before = state;
    [state, heard] = [pick(reply), turn];
    for (const watcher of watchers) watcher(before);
  }
  return reply;
}

export async function poll() {
  const error = await withState(() => call("state")).then(
    () => state.error,
    (failure) => failure.message,
  );
  // A failed save's message stays until the next save, whatever else comes and goes.
  const shown = part("#failure").textContent;
  if (error !== lastError && !shown.startsWith(NOT_SAVED)) fail(error);
  lastError = error;
  pollSoon();
}

function pollSoon() {
  clearTimeout(timer);
  timer = setTimeout(poll, state?.learning || state?.writing ? BUSY_POLL_MS : POLL_MS);
}

// Resolves to the changes that undo these once they are on disk, and shows why if they are not.
export async function save(changes, options = {}) {
  try {
    const reply = await withState(
      () => call("answers", { changes, ...options }),
      (reply) => reply.state,
    );
    fail((lastError = state.error));
    pollSoon();
    return { undo: reply.undo, version: reply.state.version };
  } catch (error) {
    say("");
    fail(`${NOT_SAVED} ${error.message}`);
    return { conflict: error.conflict };
  }
}

export async function write() {
  fail((lastError = ""));
  await withState(() => call("write", {}));
  await poll();
}
