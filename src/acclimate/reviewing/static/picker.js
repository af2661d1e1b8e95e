// The search among classes. Enter only ever takes a listed name, and a new one has a button of its own.

import { UNKNOWN, className, element, part, picture } from "./dom.js";
import { state } from "./server.js";

const MOST_LISTED = 60;
const dialog = part("#picker"),
  typed = part("#typed"),
  list = part("#matches"),
  add = part("#add");
const words = (text) =>
  text
    .normalize("NFKD")
    .replace(/\p{M}/gu, "")
    .toLowerCase()
    .split(/[\s_/-]+/)
    .filter(Boolean)
    .join(" ");
const spelling = (text) =>
  text
    .normalize("NFKC")
    .toLowerCase()
    .split(/[\s_]+/)
    .filter(Boolean)
    .join(" ");
let options = [],
  matches = [],
  active = 0,
  mayAdd = false,
  resolve = () => {};

// Each option has a `title`, and perhaps an `example`. Resolves to one of them, to a new one, or to null.
export function pick(title, among, { adding = false } = {}) {
  options = among.map((option) => ({ ...option, words: words(option.title) }));
  [mayAdd, typed.value] = [adding, ""];
  part("#picker-title").textContent = title;
  search();
  dialog.showModal();
  return new Promise((done) => (resolve = done));
}

export function pickClass(title) {
  const classes = state.classes.map((name, place) => ({ title: name, example: state.examples[place][0] }));
  return pick(title, [...classes, { title: UNKNOWN }], { adding: true });
}

// Lower is better, and -1 is no match.
function rank(option, query) {
  return [
    option.title === typed.value.trim(),
    option.words === query,
    option.words.startsWith(query),
    option.words.includes(` ${query}`),
    query.split(" ").every((word) => option.words.includes(word)),
  ].indexOf(true);
}

function search() {
  const query = words(typed.value),
    name = typed.value.trim();
  const ranked = options.map((option) => [rank(option, query), option]).filter(([place]) => place >= 0);
  matches = ranked
    .sort(([first], [second]) => first - second)
    .slice(0, MOST_LISTED)
    .map(([, option]) => option);
  list.replaceChildren(...matches.map(listed));
  list.hidden = !matches.length;
  typed.setAttribute("aria-expanded", matches.length > 0);
  const unlisted = ranked.length - matches.length;
  part("#no-match").textContent = matches.length
    ? unlisted
      ? `Type more to see the other ${unlisted}.`
      : ""
    : "Nothing matches.";
  add.hidden = !mayAdd || !name || options.some((option) => spelling(option.title) === spelling(name));
  part("span", add).textContent = `Add the new class “${name}”`;
  activate(name ? 0 : -1); // With nothing typed, a second Enter must not take the first class.
}

function listed(option, place) {
  const example = option.example === undefined ? null : picture(option.example);
  const row = element("li", { id: `match-${place}`, role: "option" }, example, className(option.title));
  row.onclick = (event) => event.detail > 1 || finish(option);
  return row;
}

function activate(place) {
  active = Math.max(-1, Math.min(place, matches.length - 1));
  [...list.children].forEach((row, at) => row.setAttribute("aria-selected", at === active));
  typed.setAttribute("aria-activedescendant", list.children[active]?.id ?? "");
  list.children[active]?.scrollIntoView({ block: "nearest" });
}

function finish(choice) {
  resolve(choice);
  dialog.close();
}

typed.oninput = search;
add.onclick = () => finish({ title: typed.value.trim(), isNew: true });
dialog.onclose = () => dialog.open || resolve(null);
typed.onkeydown = (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (event.isComposing || !(step || event.key === "Enter")) return;
  event.preventDefault();
  if (step) activate(active + step);
  else if (event.repeat) return;
  else if (event.shiftKey) add.hidden || add.click();
  else if (matches[active]) finish(matches[active]);
};
