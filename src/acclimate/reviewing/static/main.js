// Joins the screens: which one is shown, where a key or a click goes, and the status line.

import { Asking } from "./asking.js";
import { Browse } from "./browse.js";
import { count, element, part, setText } from "./dom.js";
import { call, fail, poll, say, state, watch, write } from "./server.js";

const result = {
  root: part("#result"),
  actions: {},
  key: () => null,
  async enter() {
    await call("measure", {});
    const html = await call("result"),
      hadFocus = this.root.contains(document.activeElement);
    this.root.innerHTML = html; // The server's templates escape every name.
    if (hadFocus) this.root.focus({ preventScroll: true });
  },
};
const screens = { label: new Asking("label"), browse: new Browse(), audit: new Asking("audit"), result };
const shared = { write, help: () => part("#help").showModal() };
const MOVING_KEYS = /^(Arrow|Tab$|Page|Home$|End$)/;
let screen;

function showScreen() {
  const name = Object.keys(screens).find((name) => `#${name}` === location.hash) ?? "label";
  for (const dialog of document.querySelectorAll("dialog[open]")) dialog.close();
  for (const [other, { root }] of Object.entries(screens)) {
    root.hidden = other !== name;
    part(`nav [href="#${other}"]`).ariaCurrent = other === name ? "page" : null;
  }
  screen = screens[name];
  screen.root.focus({ preventScroll: true });
  scrollTo(0, 0);
  return screen.enter();
}

function go(name) {
  history.pushState(null, "", `#${name}`);
  return showScreen();
}

function showWork(before) {
  const fitted = state.fit ? `The last refit changed ${count(state.changed, "other label")}.` : "";
  const unwritten = state.unwritten ? ", not all written to the results" : "";
  const work = state.writing ? "Writing the results…" : state.learning ? "Learning…" : fitted;
  setText(part("#work"), `${work} ${count(state.answered, "answer")} saved${unwritten}.`.trim());
  if (JSON.stringify(before?.notices) !== JSON.stringify(state.notices)) {
    part("#notices").replaceChildren(...state.notices.map((text) => element("p", { class: "notice" }, text)));
  }
  if (!before) return;
  if (state.n_writes > before.n_writes) say("The results are written.");
  if (screen === result && ["measured", "version", "n_writes"].some((name) => state[name] !== before[name]))
    result.enter();
}

function actionFor(event) {
  const key = /^Digit\d$/.test(event.code) ? event.code.at(-1) : event.key.toLowerCase(); // French keyboards shift digits.
  if (event.ctrlKey || event.metaKey || event.altKey)
    return (event.ctrlKey || event.metaKey) && !event.shiftKey && key === "z" && screen.actions.undo;
  if (key === "enter" && event.target.closest("a, button")) return null;
  const named = Object.keys(screens).find((name) => name[0] === key);
  return (
    { w: shared.write, "?": shared.help }[event.key.toLowerCase()] ??
    (named ? () => go(named) : screen.key(event.key === "/" ? "/" : key, event))
  );
}

document.addEventListener("keydown", (event) => {
  // A held key would go on to answer for the next item, also by pressing a button that has the focus.
  if (event.repeat && !MOVING_KEYS.test(event.key) && event.target.tagName !== "INPUT") return event.preventDefault();
  if (!screen || event.defaultPrevented || event.isComposing || part("dialog[open]")) return;
  const action = actionFor(event);
  if (!action) return;
  event.preventDefault();
  action();
});

// The second half of a double click would land on the next item. Only in the grid does it mean something.
document.addEventListener(
  "click",
  (event) => event.detail > 1 && !event.target.closest("#grid") && event.stopPropagation(),
  true,
);
document.addEventListener("click", (event) => {
  const name = event.target.closest("[data-action]")?.dataset.action;
  if (name && !screen.isSecondTap?.(event)) (screen.actions[name] ?? shared[name])();
  if (name && event.detail && screen.card !== undefined && !part("dialog[open]"))
    screen.root.focus({ preventScroll: true });
  event.target.closest("[data-close]")?.closest("dialog").close();
});
addEventListener("unhandledrejection", (event) => (event.preventDefault(), fail(event.reason.message)));
addEventListener("hashchange", showScreen);

watch((before) => (showWork(before), before || showScreen()));
poll();
