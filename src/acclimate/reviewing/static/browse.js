// Browse: a grid of one view. Its order is fixed when it is opened, so no answer or refit moves a tile.

import { UNKNOWN, className, count, element, part, percent, picture, setText, showLarge } from "./dom.js";
import { pick, pickClass } from "./picker.js";
import { call, save, say, state, watch } from "./server.js";

const PAGE = 96;
const grid = part("#grid"),
  menu = part("#views"),
  closer = part("#closer");
const KEYS = {
  c: "confirm",
  enter: "confirm",
  m: "move",
  u: "unknown",
  g: "name",
  e: "all",
  n: "neighbours",
  x: "clear",
  delete: "clear",
  z: "undo",
  o: "reload",
  "/": "find",
};

export class Browse {
  root = part("#browse");
  views = [];
  view = null;
  rows = [];
  tiles = [];
  selected = new Set(); // places in the grid
  at = 0;
  anchor = 0;
  history = [];
  pending = 0;

  actions = {
    confirm: () => this.answer(this.chosen, (tile) => tile.answer || tile.guess, "Confirmed"),
    unknown: () => this.answer(this.chosen, () => UNKNOWN, "Set to none of the classes:"),
    clear: () =>
      this.answer(
        this.chosen.filter((tile) => tile.answer),
        () => "",
        "Cleared",
      ),
    move: () => this.move(this.chosen, "Move"),
    name: () => this.isGroup && this.move(this.selected.size ? this.chosen : this.tiles, "Name the class of"),
    all: () => this.select(this.selected.size === this.tiles.length ? [] : this.tiles.keys()),
    neighbours: () => this.showNeighbours(),
    undo: () => this.undo(),
    more: () => this.showMore(),
    reload: () => this.enter(),
    find: async () => this.open(await pick("Show", this.views)),
  };

  constructor() {
    menu.onchange = () =>
      this.open(
        this.views.find((view) => view.key === menu.value),
        false,
      );
    grid.onclick = (event) => this.click(event);
    watch(() => (part("[data-action=reload]").hidden = !this.view || this.fit === state.fit));
    const fitMenu = (wide) => (menu.size = wide.matches ? 20 : 1),
      wide = matchMedia("(min-width: 52rem)");
    (wide.onchange = fitMenu)(wide);
  }

  // The selection, or else the tile that the keyboard is on.
  get chosen() {
    const focused = grid.contains(document.activeElement) ? [this.at] : [];
    return (this.selected.size ? [...this.selected] : focused).map((place) => this.tiles[place]);
  }

  get isGroup() {
    return this.view?.key.startsWith("group:");
  }

  key(key, event) {
    if (key === "[" || key === "]")
      return () =>
        this.open(this.views[this.views.findIndex((view) => view.key === this.view?.key) + (key === "]" ? 1 : -1)]);
    if (key === "escape") return () => this.select([]);
    const columns = getComputedStyle(grid).gridTemplateColumns.split(" ").length;
    const step = {
      arrowleft: -1,
      arrowright: 1,
      arrowup: -columns,
      arrowdown: columns,
      home: -this.at,
      end: this.tiles.length - 1 - this.at,
    }[key];
    if (step !== undefined && event.target !== menu) return () => this.step(step, event.shiftKey);
    if (event.target === menu && key === "enter") return () => this.focus(this.at);
    if (key === " " && grid.contains(event.target)) return () => this.toggle(this.at);
    return this.actions[KEYS[key]];
  }

  async enter() {
    await this.loading(async () => {
      await this.listViews();
      const same = this.view?.key.startsWith("near:")
        ? this.view
        : this.views.find((view) => view.key === this.view?.key);
      await this.open(same ?? this.views.find((view) => view.count));
    });
  }

  // No answer is taken for tiles that are about to be replaced.
  async loading(work) {
    this.root.ariaBusy = ++this.pending > 0;
    try {
      return await work();
    } finally {
      this.root.ariaBusy = --this.pending > 0;
    }
  }

  async listViews() {
    this.views = await call("views");
    const sections = Map.groupBy(this.views, (view) => view.section),
      scrolled = menu.scrollTop;
    const option = (view) =>
      element("option", { value: view.key }, `${view.title} (${view.count.toLocaleString("en")})`);
    menu.replaceChildren(
      ...[...sections].map(([label, views]) => element("optgroup", { label }, ...views.map(option))),
    );
    [menu.value, menu.scrollTop] = [this.view?.key ?? "", scrolled];
  }

  async open(view, takeFocus = true) {
    if (!view) return;
    const fit = state.fit,
      turn = (this.turn = {});
    const [rows, tiles] = await this.loading(async () => {
      const rows = await call("view", view.key);
      return [rows, await call("tiles", rows.slice(0, PAGE))];
    });
    if (turn !== this.turn) return;
    Object.assign(this, { view, rows, fit, tiles: [], at: 0, anchor: 0 });
    menu.value = view.key;
    part("#view-title").replaceChildren(className(view.title));
    part("[data-action=name]").hidden = !this.isGroup;
    part("[data-action=reload]").hidden = fit === state.fit;
    grid.replaceChildren();
    this.selected.clear();
    this.append(tiles);
    scrollTo(0, 0);
    if (takeFocus && !this.root.hidden) this.focus(0);
  }

  async showMore() {
    const {
      rows,
      tiles: { length },
    } = this;
    const tiles = await call("tiles", rows.slice(length, length + PAGE));
    if (rows === this.rows && length === this.tiles.length) this.append(tiles);
  }

  append(tiles) {
    this.tiles.push(...tiles);
    grid.append(...tiles.map((tile) => fill(element("div", { role: "option", tabindex: -1 }), tile)));
    [grid.hidden, part("#nothing").hidden] = [!this.tiles.length, this.tiles.length > 0];
    part("[data-action=more]").hidden = this.tiles.length === this.rows.length;
    const shown = this.tiles.length < this.rows.length ? `The first ${this.tiles.length.toLocaleString("en")} of ` : "";
    const order =
      { group: "the most typical", near: "the nearest", answered: "the latest" }[this.view.key.split(":")[0]] ??
      "the least sure";
    part("#view-count").textContent =
      `${shown}${count(this.rows.length, "item")}${this.view.key === "copies" ? "" : `, ${order} first`}.`;
    grid.children[this.at]?.setAttribute("tabindex", 0);
    this.select(this.selected);
  }

  focus(place) {
    grid.children[this.at]?.setAttribute("tabindex", -1);
    this.at = place;
    grid.children[place]?.setAttribute("tabindex", 0);
    (grid.children[place] ?? this.root).focus();
  }

  async step(by, selecting) {
    if (this.at + by >= this.tiles.length && this.tiles.length < this.rows.length) await this.showMore();
    if (!this.tiles.length) return;
    this.focus(Math.max(0, Math.min(this.at + by, this.tiles.length - 1)));
    if (selecting) this.selectRange();
    else this.anchor = this.at;
  }

  click(event) {
    const place = [...grid.children].indexOf(event.target.closest("[role=option]"));
    if (place < 0) return;
    this.focus(place);
    if (event.shiftKey) this.selectRange();
    else this.toggle(place);
  }

  toggle(place) {
    this.anchor = place;
    this.selected.delete(place) || this.selected.add(place);
    this.select(this.selected);
  }

  selectRange() {
    const first = Math.min(this.anchor, this.at),
      length = Math.abs(this.anchor - this.at) + 1;
    this.select([...this.selected, ...Array.from({ length }, (_, offset) => first + offset)]);
  }

  select(places) {
    this.selected = new Set(places);
    [...grid.children].forEach((cell, place) => cell.setAttribute("aria-selected", this.selected.has(place)));
    setText(part("#selection"), this.selected.size ? `${this.selected.size.toLocaleString("en")} selected.` : "");
  }

  async move(tiles, verb) {
    if (!tiles.length) return say("Select some items first.");
    const choice = await pickClass(`${verb} ${count(tiles.length, "item")}`);
    if (choice) await this.answer(tiles, () => choice.title, `Moved to ${choice.title}:`, choice.isNew);
  }

  async answer(tiles, labelOf, verb, isNew = false) {
    if (!tiles.length) return say("Select some items first.");
    const changes = tiles.map((tile) => ({ row: tile.row, label: labelOf(tile), was: tile.answer }));
    const saved = await this.send(changes, { new_class: isNew });
    if (!saved.undo) return;
    this.history.push(saved.undo);
    this.select([]);
    say(`Saved. ${verb} ${count(tiles.length, "item")}.`);
  }

  async undo() {
    if (!this.history.length) return say("There is nothing to undo here.");
    const saved = await this.send(this.history.at(-1));
    if (saved.undo || saved.conflict) this.history.pop();
    if (saved.undo) say(`Undone, for ${count(saved.undo.length, "item")}.`);
  }

  async send(changes, options) {
    if (this.pending) return {};
    return this.loading(async () => {
      const saved = await save(changes, options);
      if (saved.undo || saved.conflict) await this.update(changes.map((change) => change.row));
      return saved;
    });
  }

  async update(rows) {
    const fresh = new Map((await call("tiles", rows)).map((tile) => [tile.row, tile]));
    this.tiles.forEach(
      (tile, place) => fresh.has(tile.row) && fill(grid.children[place], Object.assign(tile, fresh.get(tile.row))),
    );
    this.listViews();
  }

  async showNeighbours() {
    const tile = this.tiles[this.at];
    if (!tile) return;
    const near = await this.loading(() => call(`neighbours/${tile.row}`));
    showLarge(closer, tile);
    part("#closer-title").replaceChildren(
      className(tile.answer || tile.guess),
      " ",
      element("small", {}, tile.answer ? "your answer" : percent(tile.chance)),
    );
    part("#near-target").replaceChildren(...near.target.map((other) => fill(element("div"), other)));
    part("#near-source").replaceChildren(
      ...near.source.map((other) => fill(element("div"), { ...other, guess: other.answer, answer: "" })),
    );
    part("#near-source-title").hidden = !near.source.length;
    part("#browse-near").onclick = () => (
      closer.close(),
      this.open({ key: `near:${tile.row}`, title: `Nearest to ${tile.id}` })
    );
    closer.showModal();
    closer.scrollTop = 0;
  }
}

function fill(cell, tile) {
  const shown = cell.firstChild ?? (tile.pictured ? picture(tile.row) : element("span", { class: "blank" }, tile.id));
  const standing = tile.answer ? "✓ yours" : tile.chance === undefined ? "" : percent(tile.chance);
  const id = tile.pictured && element("span", { class: "unseen" }, tile.id);
  Object.assign(cell, { className: tile.answer ? "tile answered" : "tile", title: tile.id });
  cell.replaceChildren(
    shown,
    element(
      "span",
      { class: "caption" },
      className(tile.answer || tile.guess),
      " ",
      element("small", {}, standing),
      " ",
      id,
    ),
  );
  return cell;
}
