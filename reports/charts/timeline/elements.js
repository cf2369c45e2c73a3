// Text and elements, for all parts of a timeline.
const tip = document.getElementById("tip");
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const fill = (template, values) => template.replace(/\{(\w+)\}/g, (_, name) => values[name]);
const printable = (text) => text.replace(/[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`);

// Three digits, as elsewhere on the page. A moment gets as many as tell it from one `resolution` later.
function time(ns, resolution = Math.abs(ns) / 100, scale = ns) {
  const [unit, size] = Math.abs(scale) >= 1e9 ? ["s", 1e9] : Math.abs(scale) >= 1e6 ? ["ms", 1e6] : ["us", 1e3];
  const digits = ns ? clamp(Math.ceil(Math.log10(size / Math.max(resolution, 1)) - 1e-9), 0, 9) : 0;
  return `${(ns / size).toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits })} ${unit}`;
}

function add(parent, tag, className = "", text = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { className, textContent: printable(text) }));
}

function addRow(parent, label, className) {
  const row = add(parent, "div", "stream");
  add(row, "span", "", label).title = label;
  return add(row, "div", className);
}
