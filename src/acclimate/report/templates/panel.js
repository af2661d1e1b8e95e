"use strict";
const part = (id) => document.getElementById(id);
const data = JSON.parse(part("data").textContent);
const storageKey = "acclimate-" + data.key;
const answers = new Map(stored());
let at = Math.max(0, data.items.findIndex((item) => !answers.has(item.id)));
let selected;

function stored() {
  try {
    return JSON.parse(localStorage.getItem(storageKey)) || [];
  } catch {
    return []; // Storage can be switched off; labelling then lasts until the page closes.
  }
}

function store() {
  try {
    localStorage.setItem(storageKey, JSON.stringify([...answers]));
  } catch {
    part("count").textContent += " This browser cannot keep them, so download them before you leave.";
  }
}

function go(index) {
  at = Math.min(Math.max(index, 0), data.items.length - 1);
  const item = data.items[at];
  selected = answers.get(item.id) ?? item.choices[0][0];
  part("typed").value = "";
  part("picture").hidden = !item.picture;
  if (item.picture) part("picture").src = item.picture;
  part("item").textContent = item.id;
  part("position").textContent = `Item ${at + 1} of ${data.items.length}`;
  part("state").textContent = answers.has(item.id) ? "confirmed" : "not confirmed";

  const rows = item.choices.map(([name, chance], i) => [i + 1, name, Math.round(100 * chance) + "%"]);
  for (const [key, name] of [["U", "unknown"], ["", selected]]) {
    if (!rows.some((row) => row[1] === name)) rows.push([key, name, ""]);
  }
  part("choices").replaceChildren(...rows.map(choiceButton));
  const done = data.items.filter((one) => answers.has(one.id)).length;
  Object.assign(part("progress"), { max: data.items.length, value: done });
  part("count").textContent = `${done} of ${data.items.length} confirmed.`;
  part("download").disabled = !answers.size;
}

function choiceButton([key, name, chance]) {
  const button = document.createElement("button");
  for (const [tag, text] of [["kbd", key], ["span", name], ["small", chance]]) {
    button.append(Object.assign(document.createElement(tag), { textContent: text }));
  }
  button.setAttribute("aria-pressed", name === selected);
  button.onclick = () => answer(name);
  return button;
}

function answer(name) {
  answers.set(data.items[at].id, name);
  go(at + 1);
  store();
  part("panel").focus({ preventScroll: true });
}

function clear() {
  answers.delete(data.items[at].id);
  go(at);
  store();
}

// As in acclimate's own CSV files, an apostrophe keeps a spreadsheet from running text as a formula.
function cell(text) {
  const isFormula = /^'*\s*[=+\-@]/.test(text) && !/^[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?$/.test(text);
  return '"' + (isFormula ? "'" : "") + text.replaceAll('"', '""') + '"';
}

function download() {
  if (!answers.size) return;
  const hashes = new Map(data.hashes);
  const rows = [...new Map([...answers, ...data.given])].map(([id, label]) => [id, label, hashes.get(id) ?? ""]);
  const text = "\ufeffid,label,hash\n" + rows.map((row) => row.map(cell).join(",") + "\n").join("");
  const href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
  Object.assign(document.createElement("a"), { href, download: "labels.csv" }).click();
  part("command").textContent = data.command || 'acclimate.adapt(source, target, labels="labels.csv")';
  part("next").hidden = false;
}

const actions = {
  confirm: () => answer(part("typed").value.trim() || selected),
  back: () => go(at - 1),
  skip: () => go(at + 1),
  clear,
  download,
};
const keys = {
  enter: actions.confirm,
  arrowleft: actions.back,
  arrowright: actions.skip,
  delete: clear,
  backspace: clear,
  d: download,
  u: () => answer("unknown"),
  "/": () => part("typed").focus(),
};
for (const [id, action] of Object.entries(actions)) part(id).onclick = action;
part("names").append(...data.classes.map((name) => new Option(name, name)));

document.addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (event.target === part("typed") && key === "escape") return part("panel").focus();
  if (event.target === part("typed") ? key !== "enter" : key === "enter" && event.target.matches("a, button")) return;
  const choice = /^[1-9]$/.test(key) && data.items[at].choices[key - 1];
  const action = choice ? () => answer(choice[0]) : keys[key];
  if (!action) return;
  event.preventDefault();
  // A key pressed elsewhere on the page must not label an item that is out of sight.
  const box = part("panel").getBoundingClientRect();
  if (box.bottom > 0 && box.top < innerHeight) action();
  else part("label").scrollIntoView();
});
document.querySelector('a[href="#label"]').onclick = () => setTimeout(() => part("panel").focus({ preventScroll: true }));
go(at);
