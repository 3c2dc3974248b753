// Text reaches the page only as text nodes, so a sensor's name can never become markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function shape(tag, attributes = {}, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  made.append(...children);
  return setAttributes(made, attributes);
}

export function setAttributes(node, attributes) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return node;
}

// A row of buttons, of which one is pressed. `choose` gets its value.
export function choices(group, choose) {
  group.addEventListener("click", ({ target }) => {
    if (!target.value) return;
    for (const button of group.children) button.ariaPressed = String(button === target);
    choose(target.value);
  });
}

// Unchanged text is left alone, which keeps a selection and spares screen readers.
export function setText(node, text) {
  if (node.textContent !== String(text)) node.textContent = text;
}

export function setNotice(node, text) {
  setText(node, text);
  node.hidden = !text;
}

export function setFacts(list, pairs) {
  const facts = new Map(pairs);
  const make = (term) => element("div", {}, element("dt", {}, term), element("dd"));
  syncChildren(list, [...facts.keys()], make, (row, term) => setText(row.lastChild, facts.get(term)));
}

// Keeps one child for each key. Children that stay are not rebuilt, so they keep the focus.
export function syncChildren(parent, keys, make, update = () => {}) {
  const wanted = new Set(keys);
  for (const child of [...parent.children]) if (!wanted.has(child.key)) child.remove();
  const kept = new Map([...parent.children].map((child) => [child.key, child]));
  let next = parent.firstElementChild;
  for (const key of wanted) {
    const child = kept.get(key) ?? Object.assign(make(key), { key });
    if (child === next) next = next.nextElementSibling;
    else parent.insertBefore(child, next);
    update(child, key);
  }
}

// A list of links is one Tab stop; the arrow keys move within it.
export function markCurrent(list, key) {
  const links = [...list.children];
  const stop = links.find((link) => link === document.activeElement) ?? links.find((link) => link.key === key);
  for (const link of links) {
    const [ariaCurrent, tabIndex] = [link.key === key ? "true" : null, link === (stop ?? links[0]) ? 0 : -1];
    if (link.ariaCurrent !== ariaCurrent || link.tabIndex !== tabIndex) Object.assign(link, { ariaCurrent, tabIndex });
  }
}

export function followArrows(list) {
  list.addEventListener("keydown", (event) => {
    const links = [...list.children];
    const at = links.indexOf(document.activeElement);
    const columns = getComputedStyle(list).gridTemplateColumns.split(" ").length;
    const steps = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns };
    const target = links[{ Home: 0, End: links.length - 1 }[event.key] ?? at + steps[event.key]];
    if (!target || event.altKey || event.metaKey) return;
    event.preventDefault();
    target.focus();
  });
}
