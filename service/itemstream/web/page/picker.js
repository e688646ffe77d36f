// A text box that offers matches, for the mouse, the keyboard and screen readers.

import { assign, find, html } from "./dom.js";

const TYPING_PAUSE_MS = 120;

/** `suggest(text)` gives `{value, label, note}` rows; `resting()` is the text while not in use. */
export function picker(root, { suggest, choose, resting }) {
  const input = find("input", root);
  const list = find("ul", root);
  let options = [];
  let active = 0;
  let offeredFor = null;
  let timer;

  async function offer() {
    clearTimeout(timer);
    const text = input.value;
    const found = await suggest(text).catch(() => []);
    if (text !== input.value || document.activeElement !== input) return;
    [options, offeredFor] = [found, text];
    list.replaceChildren(...options.map(optionElement));
    setOpen(options.length > 0);
    activate(0);
  }

  function optionElement({ label, note }, index) {
    const element = html("li", "", html("bdi", "", label), html("small", "", note));
    element.addEventListener("click", () => take(index));
    return assign(element, { role: "option", id: `${list.id}-${index}` });
  }

  function setOpen(open) {
    list.hidden = !open;
    input.ariaExpanded = open;
  }

  function activate(index) {
    if (!options.length) return;
    active = (index + options.length) % options.length;
    [...list.children].forEach((element, at) =>
      assign(element, { "aria-selected": at === active }),
    );
    assign(input, { "aria-activedescendant": list.children[active].id });
    list.children[active].scrollIntoView({ block: "nearest" });
  }

  function take(index) {
    if (!options[index]) return;
    choose(options[index].value);
    input.blur();
  }

  input.addEventListener("focus", () => {
    input.value = "";
    offer();
  });
  input.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(offer, TYPING_PAUSE_MS);
  });
  input.addEventListener("blur", () => {
    [options, offeredFor] = [[], null];
    setOpen(false);
    input.value = resting();
  });
  input.addEventListener("keydown", async ({ key, isComposing }) => {
    if (isComposing) return;
    if (key === "ArrowDown") activate(active + 1);
    else if (key === "ArrowUp") activate(active - 1);
    else if (key === "Escape") input.blur();
    else if (key === "Enter") {
      if (offeredFor !== input.value) await offer();
      if (offeredFor === input.value) take(active);
    }
  });
  list.addEventListener("mousedown", (event) => event.preventDefault()); // Keeps the focus.

  return function refresh() {
    if (document.activeElement !== input) input.value = resting();
  };
}
