// Tables sort, filter and open. Each <tbody> is one item: a row, with its children and what it opens into.
(() => {
  const collator = new Intl.Collator(undefined, { numeric: true });
  const figure = (cell) => (cell.dataset.value ? Number(cell.dataset.value) : null);

  function sort(table, header) {
    const numeric = header.classList.contains("r");
    const before = header.getAttribute("aria-sort");
    const descending = before ? before === "ascending" : numeric;
    for (const cell of header.parentElement.cells) cell.removeAttribute("aria-sort");
    header.setAttribute("aria-sort", descending ? "descending" : "ascending");
    const keyed = [...table.tBodies].map((item) => {
      const cell = item.rows[0].cells[header.cellIndex];
      return [numeric ? figure(cell) : cell.textContent.trim(), item];
    });
    keyed.sort(([a], [b]) => {
      if (a === null || b === null) return (a === null) - (b === null);
      return (numeric ? a - b : collator.compare(a, b)) * (descending ? -1 : 1);
    });
    for (const [, item] of keyed) table.insertBefore(item, table.tFoot);
  }

  for (const header of document.querySelectorAll("table[data-sort] > thead th")) {
    const button = document.createElement("button");
    button.type = "button";
    button.append(...header.childNodes);
    button.addEventListener("click", () => sort(header.closest("table"), header));
    header.append(button);
  }

  // What a row says, without the headings of what it opens into: those would match in every row.
  function textOf(row) {
    const parts = row.matches(".more") ? row.querySelectorAll(":scope tbody td, p:not(.note) > :is(.core, code)") : row.cells;
    return [...parts].flatMap((part) => [part.textContent, ...[...part.querySelectorAll("[title]")].map((name) => name.title)]).join(" ");
  }
  // A shape may be typed as [4096, 1024] or 4096x1024.
  const simplified = (text) => text.toLowerCase().replace(/(\d)(?:, *|[x×])(?=\d)/g, "$1,").replace(/[[\]()"]/g, " ");

  const kernelsOf = (item) => JSON.parse(item.dataset.kernels ?? "[]");
  // A page has a kernel's name without its scope, counters and hash, and no more than its first 300 letters.
  const withoutCounters = (name) => name.replace(/(_\d+)+(?=[_A-Z]|$)/g, "").replace(/(V\d|[^\dV])\d+(?=_|$)/g, "$1");
  function isNameOf(typed, item) {
    // Only a C++ name has spaces. Other words are conditions that no row met.
    if (/\s/.test(typed) && !/::|</.test(typed)) return false;
    const tokens = (name) => `_${withoutCounters(name).replace(/[^\p{L}\d]+/gu, "_").replace(/_$/, "")}_`;
    const names = [item.rows[0].cells[0].textContent.trim(), ...kernelsOf(item)];
    return names.some((name) => (name.length >= 300 ? typed.startsWith(name) : tokens(typed).includes(tokens(name))));
  }

  for (const input of document.querySelectorAll(".table input")) {
    const items = [...input.closest(".table").querySelector("table").tBodies];
    const output = input.nextElementSibling;
    const filter = () => {
      const words = simplified(input.value).split(/\s+/);
      const matches = (...parts) => {
        const text = simplified(parts.map((part) => (part.cells ? textOf(part) : part)).join(" "));
        return words.every((word) => text.includes(word));
      };
      for (const item of items) {
        const [first, ...others] = item.rows;
        const isOwn = !input.value || matches(first);
        for (const row of others) row.hidden = !isOwn && !row.matches(".more") && !matches(first, row);
        item.hidden = !isOwn && !others.some((row) => matches(first, row)) && !matches(first, ...kernelsOf(item));
        // A row that matches only in its folded part shows that part.
        const isFound = !isOwn && !item.hidden;
        if (isFound !== item.classList.contains("found")) setOpen(item, isFound);
        item.classList.toggle("found", isFound);
      }
      if (items.every((item) => item.hidden)) for (const item of items) item.hidden = !isNameOf(input.value.trim(), item);
      const shown = items.filter((item) => !item.hidden).length;
      output.value = output.dataset.text.replace("{shown}", shown).replace("{total}", items.length);
    };
    input.addEventListener("input", filter);
    // After Back, a browser puts the text back without an event, and some only once the page is shown.
    addEventListener("pageshow", () => setTimeout(filter));
    filter();
  }

  function setOpen(item, isOpen) {
    item.classList.toggle("opened", isOpen);
    item.querySelector(".opener")?.setAttribute("aria-expanded", isOpen);
  }
  addEventListener("click", (event) => {
    const item = event.target.closest(".opener")?.closest("tbody");
    if (item) setOpen(item, !item.classList.contains("opened"));
  });

  // A table that is too wide is set tighter. If that is not enough, as on a phone, it lists each row's figures under
  // its name: scrolling would cut them in two.
  function label(table) {
    const titles = [...table.tHead.rows[0].cells].map((cell) => cell.textContent);
    for (const row of table.rows) {
      for (const cell of [...row.cells].slice(1)) cell.dataset.label = titles[cell.cellIndex];
    }
  }
  const SQUEEZES = ["tight", "tighter"];
  const widths = new WeakMap();
  const isTooWide = (box) => box.scrollWidth > box.clientWidth;
  function fit(boxes) {
    const resized = boxes.filter((box) => box.offsetWidth && widths.get(box) !== box.offsetWidth);
    for (const box of resized) box.classList.remove(...SQUEEZES, "listed");
    for (const squeeze of SQUEEZES) for (const box of boxes.filter(isTooWide)) box.classList.add(squeeze);
    for (const box of boxes.filter(isTooWide)) {
      label(box.firstElementChild);
      box.classList.remove(...SQUEEZES);
      box.classList.add("listed");
    }
    for (const box of resized) widths.set(box, box.offsetWidth);
    // The keyboard must reach a table that scrolls, and need not stop at one that does not.
    for (const box of boxes) {
      if (box.scrollWidth > box.clientWidth || box.scrollHeight > box.clientHeight) box.tabIndex = 0;
      else box.removeAttribute("tabindex");
    }
  }
  const sizes = new ResizeObserver((entries) => requestAnimationFrame(() => fit(entries.map((entry) => entry.target))));
  for (const box of document.querySelectorAll(".scroll")) sizes.observe(box);
})();
