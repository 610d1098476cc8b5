// Builds and updates elements. A string only ever becomes a text node or an attribute's value.

/** @typedef {Node | string | false | undefined} Child */
/** One that is false or undefined is left out. @typedef {Record<string, string | number | boolean | undefined>} Attributes */

/** @param {string} namespace */
function maker(namespace) {
  /** @type {(tag: string, attributes: Attributes, ...children: (Child | Child[])[]) => Element} */
  return (tag, attributes, ...children) => {
    const element = document.createElementNS(namespace, tag);
    for (const [name, value] of Object.entries(attributes)) {
      if (value !== false && value !== undefined) element.setAttribute(name, String(value));
    }
    for (const child of children.flat()) if (child) element.append(child);
    return element;
  };
}

export const html = maker("http://www.w3.org/1999/xhtml");
export const svg = maker("http://www.w3.org/2000/svg");

/**
 * @template {Element} T
 * @param {string} id
 * @param {new () => T} type
 */
export function find(id, type) {
  const element = document.getElementById(id);
  if (!(element instanceof type)) throw new Error(`the page has no ${type.name} #${id}`);
  return element;
}

/** @param {string} id */
export const panel = (id) => find(id, HTMLElement);

/**
 * Acts on each click of a button that has a data attribute, and not on the second click of a double one.
 * @param {HTMLElement} within
 * @param {string} name The attribute, without "data-".
 * @param {(value: string) => void} act
 */
export function onPress(within, name, act) {
  within.addEventListener("click", ({ target, detail }) => {
    const value = target instanceof Element && target.closest("button")?.getAttribute(`data-${name}`);
    if (typeof value === "string" && detail < 2) act(value);
  });
}

/**
 * Gives a parent these children by changing only what differs, so that focus, selection and scrolling survive.
 * @param {Element} parent
 * @param {(Node | false | undefined)[]} children
 */
export function update(parent, children) {
  const wanted = children.filter((child) => child instanceof Node);
  const present = [...parent.childNodes];
  for (const extra of present.slice(wanted.length)) extra.remove();
  wanted.forEach((next, i) => {
    const old = present[i];
    if (!old) {
      parent.append(next);
    } else if (old instanceof Element && next instanceof Element && old.tagName === next.tagName) {
      for (const name of old.getAttributeNames()) if (!next.hasAttribute(name)) old.removeAttribute(name);
      for (const { name, value } of next.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
      update(old, [...next.childNodes]);
    } else if (!old.isEqualNode(next)) {
      old.replaceWith(next);
    }
  });
}
