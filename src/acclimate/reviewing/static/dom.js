// Building blocks of the screens. Names only ever become text nodes and attribute values.

const MOST_ENLARGED = 24; // Beyond this, a tiny picture is only a blur.
export const UNKNOWN = "unknown";
export const part = (selector, within = document) => within.querySelector(selector);
export const percent = (share) => `${Math.round(100 * share)}%`;
export const count = (number, thing) => `${number.toLocaleString("en")} ${thing}${number === 1 ? "" : "s"}`;

export function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children.filter(Boolean));
  return made;
}

// A screen reader would announce an unchanged text again.
export function setText(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

// A class's name, which may break after each mark that parts its words.
export function className(name) {
  const words = name.split(/(?<=[_/.])/).flatMap((word) => [word, element("wbr")]);
  return element("span", { class: "name" }, ...words.slice(0, -1));
}

export function picture(number, size = "small", alt = "") {
  const image = element("img", { alt, draggable: false, loading: size === "small" ? "lazy" : "eager" });
  image.onerror = () => image.replaceWith(element("span", { class: "blank" }, "Cannot be read"));
  image.src = `picture/${size}/${number}`;
  return image;
}

export function showLarge(figure, item) {
  const shown = item.pictured
    ? picture(item.row, "large", "The item in question")
    : element("span", { class: "blank" }, "No picture");
  shown.onload = () => (shown.style.maxWidth = `${MOST_ENLARGED * shown.naturalWidth}px`);
  part(".picture", figure).replaceChildren(shown);
  part(".id", figure).textContent = item.id;
}
