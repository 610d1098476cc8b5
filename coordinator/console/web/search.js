// Finds a stream, table or query by parts of its name, its topic or its query's id.
import { find, html, onPress, panel, update } from "./dom.js";
import { breakable, compareText, plural } from "./parts.js";
import { kindOf } from "./pipeline.js";

/** @import { Pipeline, Step } from "./pipeline.js" */

const SHOWN_MATCHES = 50;

const input = find("search", HTMLInputElement);
const list = panel("matches");

/**
 * The shortest names come first, so that a whole name finds its own step.
 * @param {Pipeline | undefined} pipeline
 */
function matches(pipeline) {
  const words = input.value.toLowerCase().split(/\s+/);
  /** @type {(text: string) => boolean} */
  const hasAll = (text) => words.every((word) => text.toLowerCase().includes(word));
  return [...(pipeline?.steps.values() ?? [])]
    .filter(({ name, source, query }) => hasAll(`${name} ${source?.topic ?? ""} ${query?.id ?? ""}`))
    .sort((a, b) => Number(hasAll(b.name)) - Number(hasAll(a.name)) || a.name.length - b.name.length || compareText(a.name, b.name));
}

/**
 * @param {() => Pipeline | undefined} current
 * @param {(key: string) => void} choose
 */
export function startSearch(current, choose) {
  /** @type {Step[]} */
  let found = [];
  let active = 0;

  function draw() {
    const options = found.slice(0, SHOWN_MATCHES).map((step, i) =>
      html("button", { id: `match-${i}`, role: "option", tabindex: -1, "aria-selected": String(i === active), "data-choose": step.key },
        breakable(step.name), html("span", { class: `kind ${kindOf(step)}` }, kindOf(step))));
    const rest = found.length > SHOWN_MATCHES && `And ${plural(found.length - SHOWN_MATCHES, "other")}`;
    const note = found.length ? rest : "Nothing has that name";
    update(list, [...options, !!note && html("p", { class: "muted" }, note)]);
    input.setAttribute("aria-activedescendant", `match-${active}`);
    list.children[active].scrollIntoView({ block: "nearest" });
  }
  /** @param {boolean} open */
  function show(open) {
    list.hidden = !open;
    input.ariaExpanded = String(open);
  }
  function search() {
    [found, active] = [matches(current()), 0];
    show(true);
    draw();
  }
  /** @param {string} key */
  function pick(key) {
    input.value = "";
    input.blur();
    choose(key);
  }

  input.addEventListener("input", search);
  input.addEventListener("focus", search);
  input.addEventListener("blur", () => show(false));
  input.addEventListener("keydown", (event) => {
    const move = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (move) {
      active = Math.max(0, Math.min(active + move, found.length - 1, SHOWN_MATCHES - 1));
      draw();
    } else if (event.key === "Enter" && found.length) {
      pick(found[active].key);
    } else if (event.key === "Escape") {
      input.blur();
    } else {
      return;
    }
    event.preventDefault();
  });
  // The input keeps the focus, or the list would close before the click.
  list.addEventListener("mousedown", (event) => event.preventDefault());
  onPress(list, "choose", pick);
}
