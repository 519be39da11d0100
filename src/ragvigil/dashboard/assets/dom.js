// Building elements. Every string becomes a text node, so users' text is never read as markup.
// The page's scripts are joined into one module, in the order that page.py gives.

const data = JSON.parse(document.getElementById("data").textContent);

/** `el("p.muted", {id: "x"}, "text", child)`. Attributes are optional; null and false are left out. */
function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "style") Object.assign(node.style, value);
    else if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value != null) node.setAttribute(name, value);
  }
  node.append(...present(children));
  return node;
}

function fill(id, ...children) {
  document.getElementById(id).replaceChildren(...present(children));
}

function present(children) {
  return children.flat(Infinity).filter((child) => child != null && child !== false);
}

function heading(title, note, ...controls) {
  return el("div.heading", el("h2", title), note && el("p.muted", note), controls);
}

function badge(tone, text) {
  return el(`span.badge.${tone}`, text);
}

function emptyNote(text) {
  return el("p.empty.muted", text);
}

/** A table that scrolls sideways, by keyboard too, where it does not fit. */
function table(label, headers, rows) {
  const head = el(
    "tr",
    headers.map((header) => el("th", { scope: "col" }, header)),
  );
  const body = rows.map((cells) =>
    el(
      "tr",
      cells.map((cell) => el("td", cell)),
    ),
  );
  const region = { tabindex: 0, role: "region", "aria-label": label };
  return el("div.scroll", region, el("table", el("thead", head), el("tbody", body)));
}

/** The names of the lists and details that the reader has opened. They outlast each redraw. */
const unfolded = new Set(history.state?.unfolded);

/** A `details` element, whose content is made when it is first opened. */
function disclosure(name, label, makeContent) {
  const node = el("details", el("summary.muted.small", { id: `open-${name}` }, label));
  const update = () => {
    unfolded[node.open ? "add" : "delete"](name);
    if (node.open && node.children.length === 1) node.append(...present([makeContent()]));
  };
  node.open = unfolded.has(name);
  node.addEventListener("toggle", update);
  update();
  return node;
}

/** The items to show of a long list, and a button for the rest if there are any. */
function folded(name, items, count, noun = "") {
  const open = unfolded.has(name);
  const toggle = () => {
    if (!unfolded.delete(name)) unfolded.add(name);
    draw();
  };
  const attributes = { id: `fold-${name}`, "aria-expanded": open, onclick: toggle };
  const button = el(
    "button.more",
    attributes,
    open ? "Show fewer" : `Show all ${items.length} ${noun}`,
  );
  return [open ? items : items.slice(0, count), items.length > count && button];
}
