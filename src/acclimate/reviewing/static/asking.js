// Label and Audit: one item at a time. Only the user's own action ever replaces the item that is shown.

import { UNKNOWN, className, count, element, part, percent, picture, setText, showLarge } from "./dom.js";
import { pickClass } from "./picker.js";
import { call, save, say, state, watch } from "./server.js";

const DOUBLE_TAP_MS = 300,
  MOST_CHIPS = 400;
const ORIGINS = { source: "", answers: "your answers", guesses: "our surest guesses" };
const DONE = {
  label: "Nothing else is left to label. Write the results, or look through them under Browse.",
  audit: "Nothing else is left to audit.",
  skipped: "No other item was skipped.",
};

export class Asking {
  history = [];
  card = null;
  busy = false;

  constructor(name) {
    [this.name, this.queue, this.root] = [name, name, part(`#${name}`)];
    this.actions = {
      search: () => this.search(),
      unknown: () => this.answer(UNKNOWN),
      skip: () => this.answer(""),
      undo: () => this.undo(),
      revisit: () => this.enter(this.queue === "audit" ? "skipped" : "audit"),
    };
    watch((before) => {
      if (name === "audit") this.showRange();
      if (this.card && !this.root.hidden && !this.busy && before.fit !== state.fit) this.prepareNext();
    });
  }

  key(key) {
    if (key === "enter") return this.name === "label" ? () => this.answer(this.card?.guess) : this.actions.search;
    if (!/^\d$/.test(key)) return this.actions[{ "/": "search", u: "unknown", s: "skip", z: "undo" }[key]];
    const name = this.namesAreDigits
      ? state.classes.find((name) => name === key)
      : this.choices[(Number(key) + 9) % 10]?.name;
    return name && (() => this.answer(name));
  }

  // Then each is its own key, since pressing 1 for a first guess of 7 would be a trap.
  get namesAreDigits() {
    return state.classes.every((name) => /^\d$/.test(name));
  }

  get choices() {
    return this.card?.choices.filter((choice) => choice.name !== UNKNOWN) ?? [];
  }

  async enter(queue = this.name) {
    this.queue = queue;
    await this.alone(async () => this.show(await call(`next/${queue}`)));
    if (this.name === "audit") this.showRange();
  }

  // While one thing is under way the user cannot have seen its outcome, so their keys count for nothing.
  async alone(work) {
    if (this.busy) return;
    this.root.ariaBusy = this.busy = true;
    try {
      await work();
    } finally {
      this.root.ariaBusy = this.busy = false;
    }
  }

  async search() {
    if (!this.card || this.busy) return;
    const choice = await pickClass("Which class is it?");
    if (choice) await this.answer(choice.title, choice.isNew);
  }

  answer(label, isNew = false) {
    const card = this.card;
    if (!card) return;
    return this.alone(async () => {
      const change = { row: card.row, label: label || card.answer, was: card.answer };
      const saved = await save([change], { audit: this.name === "audit", new_class: isNew });
      if (saved.conflict) this.show(await call(`card/${this.queue}/${card.row}`));
      if (!saved.undo) return;
      this.history.push(saved.undo);
      const prepared = saved.version === this.next.version + 1 && (this.next.ready ?? (await this.next.card));
      this.card = null;
      say(label ? `Saved: ${card.id} is ${saved.undo[0].was}.` : `Skipped ${card.id}.`);
      this.show(prepared || (await call(`next/${this.queue}/${card.row}`)));
    });
  }

  undo() {
    return this.alone(async () => {
      const changes = this.history.at(-1);
      if (!changes) return say("There is nothing to undo here. Any answer can be changed under Browse.");
      const saved = await save(changes);
      if (saved.undo || saved.conflict) this.history.pop();
      if (!saved.undo) return;
      this.show(await call(`card/${this.queue}/${changes[0].row}`));
      say(`Undone: ${this.card.id}.`);
    });
  }

  // The card after this one is fetched with its pictures, so that it shows as soon as the answer is saved.
  prepareNext() {
    const earlier = this.next?.after === this.card && this.next.version === state.version ? this.next.ready : null;
    const next = (this.next = { after: this.card, version: state.version, ready: earlier });
    next.card = call(`next/${this.queue}/${this.card.row}`).then(
      (card) => {
        const small = card?.choices.flatMap((choice) => choice.examples).map((number) => `small/${number}`) ?? [];
        const wanted = card?.pictured ? [`large/${card.row}`, ...small] : small;
        next.pictures = wanted.map((path) => Object.assign(new Image(), { src: `picture/${path}` }));
        return (next.ready = card);
      },
      () => null,
    );
  }

  show(card) {
    [this.card, this.shownAt] = [card, performance.now()];
    this.root.classList.toggle("finished", !card);
    Object.assign(part(".done", this.root), { hidden: Boolean(card), textContent: DONE[this.queue] });
    const keyed = this.choices.map((choice, place) =>
      this.button(choice, this.namesAreDigits ? choice.name : `${(place + 1) % 10}`),
    );
    const chips =
      card && !card.choices.length ? state.classes.slice(0, MOST_CHIPS).map((name) => this.button({ name })) : [];
    part(".choices", this.root).replaceChildren(...keyed, ...chips);
    part(".choices", this.root).classList.toggle("chips", chips.length > 0);
    if (this.name === "label") this.showHint(card);
    if (card) (showLarge(this.root, card), this.prepareNext());
    if (!this.root.hidden && !this.root.contains(document.activeElement)) this.root.focus({ preventScroll: true });
    if (!this.root.hidden && part(".asked", this.root).getBoundingClientRect().top < 0) scrollTo(0, 0);
  }

  showHint(card) {
    const guess = card?.guess === UNKNOWN ? "that no class fits" : "the first";
    const hint = card?.answer ? `It has the label ${card.answer}. ` : "";
    const confirm = element("span", { class: "keys" }, " ", element("kbd", {}, "Enter"), "confirms our guess.");
    part(".hint", this.root).replaceChildren(...(card ? [`${hint}We guess ${guess}.`, confirm] : []));
  }

  button({ name, chance, origin, examples = [] }, key) {
    const note = [
      chance === undefined ? "" : percent(chance),
      examples.length ? ORIGINS[origin] && `pictures: ${ORIGINS[origin]}` : "",
    ];
    const button = element(
      "button",
      { type: "button", class: name === this.card.guess ? "choice guess" : "choice" },
      key && element("kbd", { "aria-hidden": true }, key),
      element("span", { class: "about" }, className(name), element("small", {}, note.filter(Boolean).join(" · "))),
      examples.length > 0 && element("span", { class: "examples" }, ...examples.map((number) => picture(number))),
    );
    if (key) button.ariaKeyShortcuts = key;
    button.onclick = (event) => this.isSecondTap(event) || this.answer(name);
    return button;
  }

  // A touch screen does not always count its taps, as a mouse does its clicks.
  isSecondTap(event) {
    return event.pointerType === "touch" && this.history.length > 0 && performance.now() - this.shownAt < DOUBLE_TAP_MS;
  }

  showRange() {
    const { answered, skipped, scored, right, rest, low, high } = state.audit;
    const span = `${Math.floor(100 * low + 1e-9)}% to ${Math.ceil(100 * high - 1e-9)}%`;
    setText(
      part("#range"),
      !rest
        ? "No item is left to measure."
        : scored
          ? `${span} of the other items are right.`
          : "The accuracy is not measured yet.",
    );
    const tally = `90% interval, from ${count(answered, "answer")}: the model had ${right} of ${scored} right.`;
    setText(part("#tally"), scored ? tally : "Fifty answers give it to within about 10 points.");
    Object.assign(part(".interval", this.root).style, { left: `${100 * low}%`, width: `${100 * (high - low)}%` });
    part(".range").classList.toggle("unmeasured", !scored);
    const revisit = part("[data-action=revisit]");
    revisit.hidden = !skipped && this.queue === "audit";
    setText(
      revisit,
      this.queue === "audit" ? `Answer ${count(skipped, "skipped item")}, to narrow it` : "Go on with new items",
    );
  }
}
