// Opens all that folds, and lists what does not fit.
async () => {
  for (const part of document.querySelectorAll("details:not(.how, .queries)")) part.open = true;
  for (const opener of document.querySelectorAll(".opener")) opener.closest("tbody").classList.add("opened");
  // A table inside a table is fitted after it.
  for (let n = 0; n < 4; n++) await new Promise(requestAnimationFrame);

  const faults = new Set();
  const add = (what, part) => faults.add(`${what}: ${part.textContent.trim().replace(/\s+/g, " ").slice(0, 70)}`);
  const shown = (selector, within = document) => [...within.querySelectorAll(selector)]
    .filter((part) => part.checkVisibility({ visibilityProperty: true }) && part.textContent.trim());
  const range = document.createRange();
  const ink = (part) => (range.selectNodeContents(part), range.getBoundingClientRect());
  const width = document.documentElement.clientWidth;

  if (document.documentElement.scrollWidth > width) faults.add("page scrolls sideways");
  if (new Set(shown(".masthead a").map((link) => link.offsetTop)).size > 1) faults.add("menu wraps");
  // Only on a phone may a table become a list to fit.
  for (const box of shown(".scroll")) {
    if (box.scrollWidth > box.clientWidth || (width > 600 && box.matches(".listed"))) add("table too wide", box);
  }

  const FIGURE = /\b\d([\d,.]*\d)?(%|x| (us|ms|s|[KMG]i?B)\b)?/g;
  for (const cell of shown("td.r, .value, .tiles dd, h1, .claim")) {
    if (cell.scrollWidth > cell.clientWidth + 1) add("figure cut", cell);
    const texts = document.createTreeWalker(cell, NodeFilter.SHOW_TEXT);
    while (texts.nextNode()) {
      if (getComputedStyle(texts.currentNode.parentElement).whiteSpace === "nowrap") continue;
      for (const { index, 0: figure } of texts.currentNode.data.matchAll(FIGURE)) {
        range.setStart(texts.currentNode, index);
        range.setEnd(texts.currentNode, index + figure.length);
        if (new Set([...range.getClientRects()].map((line) => line.top)).size > 1) add("figure broken", cell);
      }
    }
  }

  const LABELS = ".key, .value, .caption, :is(.ticks, .scale, .ends, .names, .legend) > span, .event > b";
  for (const chart of shown(".chart, .plot, figure.cores, .legend")) {
    const labels = shown(LABELS, chart).map((label) => [label, ink(label)]);
    for (const [at, [label, a]] of labels.entries()) {
      const isClipped = getComputedStyle(label).overflowX !== "visible" && label.scrollWidth > label.clientWidth;
      if (isClipped || a.left < 0 || a.right > width) add("label cut", label);
      const overlaps = ([, b]) => a.left < b.right - 1 && b.left < a.right - 1 && a.top < b.bottom - 4 && b.top < a.bottom - 4;
      if (labels.slice(0, at).some(overlaps)) add("labels overlap", label);
    }
  }
  return [...faults];
}
