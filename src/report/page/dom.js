// Elements, numbers as text, and files to save. Users' text only ever becomes a text node.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child || child === 0) element.append(child);
  return element;
}

// As in el("p.note", {title: "..."}, "text", otherElement). The attributes are optional.
function el(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  const element = document.createElement(tag || "div");
  element.classList.add(...classes);
  return fill(element, attributes, rest);
}

function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function refill(element, ...children) {
  element.replaceChildren();
  return fill(element, {}, children);
}

function button(text, onclick, kind = "plain") {
  return el(`button.${kind}`, {type: "button", onclick}, text);
}

// Its value is the number of the chosen name.
function choice(title, names, chosen, onchange) {
  const list = el(
    "select",
    {"aria-label": title, onchange: () => onchange(Number(list.value))},
    names.map((name, value) => el("option", {value}, name)),
  );
  list.value = chosen;
  return list;
}

const field = (title, control) => el("label.field", el("span", title), control);
const choiceField = (title, ...rest) => field(title, choice(title, ...rest));

function section(id, title, about, ...content) {
  return el("section", {id}, el("h2", title), about && el("p.about", about), content);
}

// A heading that starts with # is that of a column of numbers.
function table(headings, rows) {
  const kind = (column) => (headings[column].startsWith("#") ? ".number" : "");
  const line = (cells, tag) =>
    el(
      "tr",
      cells.map((cell, at) => el(tag + kind(at), cell)),
    );
  return el(
    "table",
    el(
      "thead",
      line(
        headings.map((text) => text.replace(/^#/, "")),
        "th",
      ),
    ),
    el(
      "tbody",
      rows.map((row) => line(row, "td")),
    ),
  );
}

// Draws the first few items, with a button for more.
function paged(items, first, draw) {
  const box = el("div");
  const show = (most) =>
    refill(
      box,
      draw(items.slice(0, most)),
      items.length > most &&
        button(`Show more (${count(items.length - most)} left)`, () => show(most + 200), "more"),
    );
  return show(first);
}

const pagedTable = (items, first, headings, rowOf = (row) => row) =>
  paged(items, first, (shown) => table(headings, shown.map(rowOf)));

function bar(share, text, kind = "plain") {
  const width = `width:${(100 * Math.min(share, 1)).toFixed(1)}%`;
  return el(`span.bar.${kind}`, el("span.track", el("span", {style: width})), el("span", text));
}

const dot = (colour) => el("span.dot", {style: `background:${colour}`});

function showTip(event, lines) {
  const tip = document.getElementById("tip");
  tip.hidden = !lines;
  if (!lines) return;
  refill(
    tip,
    lines.filter(Boolean).map((line) => el("div", line)),
  );
  const left = Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20);
  const top = Math.min(event.clientY + 16, innerHeight - tip.offsetHeight - 8);
  Object.assign(tip.style, {left: `${Math.max(left, 0)}px`, top: `${top}px`});
}

const reveal = (id) => document.getElementById(id).scrollIntoView();

const WHOLE = new Intl.NumberFormat("en-US", {maximumFractionDigits: 0});
const count = (number) => WHOLE.format(number);
const plural = (number, one, many = `${one}s`) => `${count(number)} ${number === 1 ? one : many}`;
const quote = (text) => `“${text}”`;

// Only none is 0%, and only all is 100%.
function percent(share) {
  if (share > 0 && share < 0.005) return "<1%";
  return share < 0.99999 && share >= 0.995 ? ">99%" : `${Math.round(100 * share)}%`;
}

function listed(texts, most = 3, joint = "and") {
  const shown =
    texts.length > most ? [...texts.slice(0, most), `${count(texts.length - most)} more`] : texts;
  return [shown.slice(0, -1).join(", "), shown.at(-1)].filter(Boolean).join(` ${joint} `);
}

const range = (length) => Array.from({length}, (_, at) => at);
const sum = (items, of = (item) => item) => items.reduce((total, item) => total + of(item), 0);
const greatest = (items, of) => items.reduce((most, item) => Math.max(most, of(item)), 0);
const byFalling = (items, of) => [...items].sort((a, b) => of(b) - of(a));
const ALPHABET = new Intl.Collator("en", {numeric: true});
const byName = (items) => [...items].sort((a, b) => ALPHABET.compare(a.name, b.name));

function grouped(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

function unpack(text, Type) {
  const characters = atob(text),
    bytes = new Uint8Array(characters.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = characters.charCodeAt(at);
  return new Type(bytes.buffer);
}

// The cells of a sparse matrix: ca_page_entry in page.h.
function unpackEntries(matrix) {
  const places = unpack(matrix.packed, Uint16Array),
    values = new Float32Array(places.buffer);
  return range(values.length / 2).map((at) => ({
    row: places[4 * at],
    column: places[4 * at + 1],
    value: values[2 * at + 1],
  }));
}

function save(name, type, text) {
  const href = URL.createObjectURL(new Blob([text], {type}));
  el("a", {href, download: name}).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

// Quoted, and guarded against formulas, as in the program's own tables (io/table.h).
function saveTable(name, rows) {
  const write = (value) => {
    if (typeof value === "number") return String(value);
    const text = /^[=+\-@'\t\r]/.test(value) ? `'${value}` : value;
    return /["\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
  };
  save(
    name,
    "text/tab-separated-values",
    rows.map((row) => `${row.map(write).join("\t")}\n`).join(""),
  );
}
