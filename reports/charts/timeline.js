// Timelines. Each side shows one sheet, the lanes of one step of a device, and all share a time axis that zooms. Times are nanoseconds.
(() => {
  if (!window.DecompressionStream) return;
  const NARROWEST_VIEW = 50;
  const DRAG_PIXELS = 5;
  const tip = document.getElementById("tip");
  const placeOf = (element) => JSON.stringify(element.getBoundingClientRect());
  let hovered;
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

  // The style sheet has the colours, under the names of the cores and of the host's causes.
  const colours = new Map();
  function colourOf(core) {
    if (!colours.has(core)) {
      const probe = add(document.body, "i", `core-${core.toLowerCase().replace(/\W/g, "")}`);
      const style = getComputedStyle(probe);
      colours.set(core, { tone: style.getPropertyValue("--tone") || "#5c6b4f", ink: style.getPropertyValue("--lettering") || "#000" });
      probe.remove();
    }
    return colours.get(core);
  }

  class Sheet {
    constructor(element, words) {
      const { name, step, rank, kind, number, span, typical } = element.dataset;
      Object.assign(this, { element, words, name, step, rank: JSON.parse(rank), kind: JSON.parse(kind), lanes: [] });
      Object.assign(this, { number: Number(number), length: Math.round(1000 * span), isTypical: typical !== undefined });
    }

    // Unpacked when first needed, since a page may hold many ranks.
    load() {
      return (this.loading ??= this.unpack());
    }

    async unpack() {
      const script = this.element.querySelector("script");
      const packed = new Blob([Uint8Array.from(atob(script.textContent), (letter) => letter.charCodeAt(0))]);
      const { kinds, lanes } = await new Response(packed.stream().pipeThrough(new DecompressionStream("deflate"))).json();
      const holder = document.createElement("div");
      this.flags = addRow(holder, this.words.findings, "flags");
      this.lanes = lanes.map((columns) => {
        const lane = { sheet: this, role: columns.role };
        const nameless = { core: columns.role };
        let end = 0;
        lane.bars = columns.wait.map((wait, i) => {
          const start = end + wait;
          end = start + columns.duration[i];
          return { lane, kind: kinds[columns.kind[i]] ?? nameless, start, end, items: columns.items[i], empty: columns.empty[i] };
        });
        lane.element = addRow(holder, this.label(columns, lanes), `lane ${columns.role}`);
        lane.canvas = add(lane.element, "canvas");
        return lane;
      });
      script.replaceWith(holder);
      for (const button of this.element.querySelectorAll("[data-start]")) {
        const gap = this.find({ start_us: Number(button.dataset.start) });
        if (gap) gap.cause = button.lastElementChild.textContent;
      }
    }

    // Threads are counted from 1, since their ids are long and mean little.
    label({ role, id }, lanes) {
      const word = this.words.lanes[role];
      if (role === "kernel" || role === "communication") {
        if (id === "-1") return this.words.other;
        if (id === null) return word;
        if (role === "kernel") return `${this.words.stream} ${id}`;
        return lanes.filter((lane) => lane.role === role).length > 1 ? `${word} ${id}` : word;
      }
      const roles = role === "queue" ? [role] : ["range", "host"];
      const threads = [...new Set(lanes.filter((lane) => roles.includes(lane.role)).map((lane) => lane.id))];
      return id !== null && threads.length > 1 ? `${word} ${threads.indexOf(id) + 1}` : word;
    }

    // What a finding's place names: the longest task of a type, with its shapes if they are drawn, or a gap.
    find(place) {
      const bars = (...roles) => this.lanes.filter((lane) => roles.includes(lane.role)).flatMap((lane) => lane.bars);
      const longest = (some) => some.reduce((best, bar) => (best && best.end - best.start >= bar.end - bar.start ? best : bar), null);
      if (Number.isInteger(place.step)) return longest(bars("idle"));
      if (!place.op_type) {
        const at = Math.round(1000 * place.start_us);
        return bars("idle").findLast((bar) => bar.start <= at && at < bar.end);
      }
      const shapes = place.input_shapes?.slice(0, 400);
      return longest(bars("kernel", "communication").filter(({ kind, items }) =>
        items === 1 && kind.type === place.op_type.slice(0, 400) && (!shapes || kind.details?.[1] === shapes)));
    }
  }

  // Bars narrower than a pixel share it, in the colour that fills most of it and as pale as it is empty.
  function paint(lane, start, length, pixels) {
    const ratio = Math.max(devicePixelRatio, 1);
    const height = lane.element.clientHeight || 24;
    Object.assign(lane.canvas, { width: Math.round(pixels * ratio), height: Math.round(height * ratio) });
    const pen = lane.canvas.getContext("2d");
    pen.scale(ratio, ratio);
    pen.font = "12px system-ui, sans-serif";
    pen.textBaseline = "middle";
    const shared = new Map();
    const wide = [];
    for (const bar of lane.bars) {
      if (bar.start > start + length) break;
      if (bar.end < start) continue;
      const [left, right] = [bar.start, bar.end].map((ns) => clamp((ns - start) / length, 0, 1) * pixels);
      const filled = (1 - bar.empty / (bar.end - bar.start || 1)) * (bar.kind.excluded ? 0.3 : 1);
      if (right - left >= 1 && bar.items === 1) {
        wide.push([bar, left, right - left, filled]);
        continue;
      }
      for (let pixel = Math.floor(left); pixel <= right; pixel++) {
        const cores = shared.get(pixel) ?? shared.set(pixel, new Map()).get(pixel);
        cores.set(bar.kind.core, (cores.get(bar.kind.core) ?? 0) + (Math.min(right, pixel + 1) - Math.max(left, pixel)) * filled);
      }
    }
    for (const [pixel, cores] of shared) {
      const parts = [...cores].sort((a, b) => b[1] - a[1]);
      pen.fillStyle = colourOf(parts[0][0]).tone;
      pen.globalAlpha = Math.min(1, parts.reduce((sum, [, part]) => sum + part, lane.role === "idle" ? 0 : 0.3));
      pen.fillRect(pixel, 0, 1, height);
    }
    for (const [{ kind }, left, width, filled] of wide) {
      const { tone, ink } = colourOf(kind.core);
      pen.globalAlpha = filled;
      pen.fillStyle = tone;
      pen.clearRect(left, 0, width > 4 ? width : 0, height);
      pen.fillRect(left, 0, width > 4 ? width - 1 : width, height);
      if (width < 40 || !kind.type) continue;
      const letters = Math.floor((width - 8) / 7);
      pen.fillStyle = ink;
      pen.fillText(printable(kind.type.length > letters ? `${kind.type.slice(0, letters - 1)}…` : kind.type), left + 4, height / 2 + 1, width - 8);
    }
  }

  class Timelines {
    constructor(box) {
      this.box = box;
      this.words = JSON.parse(box.dataset.words);
      this.canvas = box.querySelector(".canvas");
      [this.choice, this.which] = box.querySelectorAll("select");
      this.instead = box.querySelector(".instead");
      this.panel = box.querySelector(".picked");
      this.sides = [...box.querySelectorAll(".side")].map((side) => [...side.children].map((element) => new Sheet(element, this.words)));
      this.ticks = addRow(this.canvas, "", "ticks");
      this.canvas.prepend(this.ticks.parentElement);
      this.marker = Object.assign(add(box, "i", "marker"), { hidden: true });
      Object.assign(this, { sheets: [], start: 0, length: Infinity, selected: null });
      box.classList.add("able");

      const names = [...new Set(this.sides.filter((sheets) => sheets.some(({ name }) => name !== sheets[0].name)).flat().map(({ name }) => name))];
      this.choice.append(...names.sort(new Intl.Collator("en", { numeric: true }).compare).map((name) => new Option(name)));
      this.choice.hidden = !names.length;
      this.linkFindings();
      this.listen();
      // Where a stall is what the head gained, its typical step would look like the base's.
      const stall = this.sides[1] && this.findings.find(({ number, place }) => number === 1 && place.step !== null);
      this.open(stall?.sheets[0] ?? this.sides.at(-1)[0]).then(() => new ResizeObserver(() => this.draw()).observe(this.ticks));
    }

    // Findings are those of the last side: the run, or the head.
    linkFindings() {
      const entry = this.box.closest(".entry");
      this.box.id = `${entry?.id ?? "page"}-timeline`;
      this.findings = [...(entry ?? document).querySelectorAll(".cards [data-place]")].flatMap((link) => {
        const place = JSON.parse(link.dataset.place);
        const holds = (sheet) => (place.step === null ? sheet.isTypical && sheet.kind === place.step_kind : sheet.number === place.step);
        const sheets = this.sides.at(-1).filter((sheet) => holds(sheet) && (place.rank === null || sheet.rank === place.rank));
        if (!sheets.length) return [];
        const card = link.closest(".cards > li");
        const finding = { place, sheets, number: [...card.parentElement.children].indexOf(card) + 1, claim: card.querySelector(".claim").textContent };
        Object.assign(link, { href: `#${this.box.id}`, hidden: false });
        link.addEventListener("click", () => this.jump(finding));
        return [finding];
      });
    }

    // Shows a step of a rank on every side, or else the typical one of its kind.
    // Between ranks the view stays, so that they can be set against each other.
    async open({ name, step, kind }) {
      const ranks = this.sides.map((side) => side.filter((sheet) => sheet.name === (side.some((other) => other.name === name) ? name : side[0].name)));
      const sheets = ranks.map((own) => own.find((sheet) => sheet.step === step) ?? own.find((sheet) => sheet.kind === kind) ?? own[0]);
      const steps = [...new Set([...ranks].reverse().flat().map((sheet) => sheet.step))];
      this.which.replaceChildren(...steps.map((text) => new Option(text, text)));
      this.which.hidden = ranks.every((own) => own.length < 2);
      this.which.value = steps.includes(step) ? step : sheets.at(-1).step;
      this.choice.value = name;
      this.instead.textContent = "";
      this.wanted = sheets;
      await Promise.all(sheets.map((sheet) => sheet.load()));
      if (this.wanted !== sheets) return;
      const wasWhole = !(this.length < this.last) || sheets.some((sheet, side) => sheet.step !== this.sheets[side].step);
      this.sheets = sheets;
      for (const sheet of this.sides.flat()) sheet.element.hidden = !sheets.includes(sheet);
      this.lanes = sheets.flatMap((sheet) => sheet.lanes);
      this.last = Math.max(NARROWEST_VIEW, ...sheets.map((sheet) => sheet.length));
      const head = sheets.at(-1);
      this.flagged = this.findings.filter((finding) => finding.sheets.includes(head)).map((finding) => [finding, head.find(finding.place)]).filter(([, bar]) => bar);
      for (const sheet of sheets) sheet.flags.parentElement.hidden = sheet !== head || !this.flagged.length;
      const legend = this.box.querySelector(".legend");
      legend.replaceChildren();
      for (const core of [...new Set(this.lanes.flatMap((lane) => lane.bars.map((bar) => bar.kind.core)))].slice(0, 20)) {
        add(legend, "span", "core", this.words.cores[core] ?? core).style.setProperty("--tone", colourOf(core).tone);
      }
      this.select(sheets.includes(this.selected?.lane.sheet) ? this.selected : null);
      this.show(this.start, wasWhole ? Infinity : this.length);
    }

    // For the chart of steps. A page holds few of them, so the one of that kind which is nearest in length may stand in.
    async openStep({ number, kind, us }) {
      const own = this.sides.at(-1).filter((sheet) => sheet.name === this.wanted.at(-1).name);
      const distance = (sheet) => (sheet.number === number ? -1 : Math.abs(Math.log((sheet.length + 1) / (1000 * us + 1))) + (sheet.kind === kind ? 0 : 1e3));
      const [sheet] = own.sort((a, b) => distance(a) - distance(b));
      await this.open(sheet);
      if (sheet.number !== number) this.instead.textContent = fill(this.words.instead, { asked: number, drawn: sheet.number });
      this.box.scrollIntoView({ block: "nearest" });
    }

    async jump(finding) {
      await Promise.all(finding.sheets.map((sheet) => sheet.load()));
      const [bar] = finding.sheets.map((sheet) => sheet.find(finding.place)).filter(Boolean).sort((a, b) => b.end - b.start - (a.end - a.start));
      await this.open(bar?.lane.sheet ?? finding.sheets[0]);
      this.select(bar);
      if (bar) this.frame();
      else add(this.panel, "p", "", `${finding.number}. ${finding.claim} ${this.words.absent}`);
      // The link itself scrolls, and takes the focus, once its click has been handled.
      setTimeout(() => this.canvas.focus({ preventScroll: true }));
    }

    show(start, length) {
      this.length = clamp(length, NARROWEST_VIEW, this.last);
      this.start = clamp(start, 0, this.last - this.length);
      const [from, until] = [this.start, this.start + this.length].map((ns) => time(ns, this.length / 100, this.start + this.length));
      this.box.querySelector("output").value = fill(this.words.showing, { start: from, end: until });
      this.draw();
    }

    // With no point given, the selection stays in view: it is the middle of what follows.
    zoom(factor, around) {
      const length = clamp(this.length * factor, NARROWEST_VIEW, this.last);
      if (around === undefined && this.selected) return this.show(this.middle(this.selected) - length / 2, length);
      around ??= this.start + this.length / 2;
      this.show(around - ((around - this.start) * length) / this.length, length);
    }

    middle(bar) {
      return (Math.max(bar.start, 0) + Math.min(bar.end, this.last)) / 2;
    }

    frame() {
      if (this.selected) this.zoom((5 * (this.selected.end - this.selected.start)) / this.length);
    }

    percent(ns) {
      return 100 * clamp((ns - this.start) / this.length, 0, 1);
    }

    isVisible(bar) {
      return bar.end >= this.start && bar.start <= this.start + this.length;
    }

    timeAt(x) {
      const box = this.ticks.getBoundingClientRect();
      return this.start + ((x - box.left) / box.width) * this.length;
    }

    draw() {
      const pixels = this.ticks.clientWidth || 700;
      for (const lane of this.lanes) paint(lane, this.start, this.length, pixels);
      const rough = this.length / Math.max(pixels / 100, 2);
      const power = 10 ** Math.floor(Math.log10(rough));
      const step = power * [1, 2, 5, 10].find((digit) => digit * power >= rough);
      this.ticks.replaceChildren();
      for (let tick = Math.ceil(this.start / step) || 0; this.percent(tick * step) < 100 - 6500 / pixels; tick++) {
        add(this.ticks, "span", "", time(tick * step, step, this.start + this.length)).style.left = `${this.percent(tick * step)}%`;
      }
      this.drawFlags(pixels);
      this.drawMarker();
    }

    // Flags that would cover each other stand side by side.
    drawFlags(pixels) {
      const { flags } = this.sheets.at(-1);
      flags.replaceChildren();
      const shown = this.flagged.filter(([, bar]) => this.isVisible(bar)).sort(([, a], [, b]) => this.middle(a) - this.middle(b));
      let free = 0;
      shown.forEach(([finding, bar], index) => {
        const wanted = ((this.percent(bar.start) + this.percent(bar.end)) / 200) * pixels - 12;
        const left = Math.min(Math.max(wanted, free), pixels - 25 * (shown.length - index));
        const flag = Object.assign(add(flags, "button", "", String(finding.number)), { type: "button", title: finding.claim, onclick: () => this.jump(finding) });
        flag.style.left = `${(100 * left) / pixels}%`;
        free = left + 25;
      });
    }

    drawMarker() {
      const bar = this.selected;
      this.marker.hidden = !bar || !this.isVisible(bar);
      if (this.marker.hidden) return;
      this.marker.style.cssText = `left:${this.percent(bar.start)}%;width:${this.percent(bar.end) - this.percent(bar.start)}%`;
      bar.lane.element.append(this.marker);
    }

    // A bar's title, its figures, and then what else is known of it, as pairs.
    describe(parent, bar) {
      const { kind } = bar;
      const core = this.words.cores[kind.core] ?? kind.core;
      const length = bar.end - bar.start;
      const isMerged = bar.items > 1;
      const title = isMerged ? fill(this.words.merged, { count: bar.items.toLocaleString("en"), time: time(length - bar.empty) }) : (kind.type ?? core);
      const start = `${this.words.start} ${time(bar.start, Math.min(length, Math.abs(bar.start)) / 100)}`;
      add(parent, "b", "", title);
      add(parent, "p", "", [!isMerged && time(length), title !== core && core, start, kind.excluded && this.words.excluded].filter(Boolean).join(" · "));
      const details = (kind.details ?? []).map((text, index) => [this.words.details[index], text !== kind.type && text]);
      const list = add(parent, "dl");
      for (const [name, text] of isMerged ? [[this.words.longest, kind.type]] : [[this.words.cause, bar.cause], ...details]) {
        if (!text) continue;
        add(list, "dt", "", name);
        add(list, "dd", "", text);
      }
    }

    select(bar) {
      this.selected = bar;
      this.box.querySelector('[data-key="f"]').disabled = !bar;
      this.panel.replaceChildren();
      tip.hidden = true;
      this.drawMarker();
      if (!bar) return;
      this.describe(this.panel, bar);
      for (const [{ number, claim }] of this.flagged.filter(([, flagged]) => flagged === bar)) add(this.panel, "p", "found", `${number}. ${claim}`);
    }

    // The bar under the pointer, or failing that within `slack` pixels. A shared bar yields to one of its own.
    barAt(event, slack) {
      const lane = this.lanes?.find(({ element }) => element.contains(event.target));
      const at = this.timeAt(event.clientX);
      const reach = (slack * this.length) / this.ticks.clientWidth;
      const distance = (bar) => Math.max(bar.start - at, at - bar.end, 0);
      const near = lane?.bars.filter((bar) => distance(bar) <= reach) ?? [];
      return near.sort((a, b) => distance(a) - distance(b) || a.items - b.items || b.start - a.start)[0];
    }

    hover(event) {
      const bar = this.barAt(event, 3);
      tip.hidden = !bar;
      if (!bar) return;
      hovered = { element: bar.lane.element, place: placeOf(bar.lane.element) };
      tip.replaceChildren();
      this.describe(tip, bar);
      tip.style.left = "0";
      tip.style.left = `${Math.max(4, Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 20))}px`;
      const isLow = event.clientY + tip.offsetHeight + 20 > innerHeight;
      tip.style.top = `${Math.max(0, event.clientY + (isLow ? -tip.offsetHeight - 12 : 16))}px`;
    }

    // Along the selection's lane. With no selection, from the first kernel in view.
    step(by) {
      const { bars } = this.selected?.lane ?? this.lanes.find((lane) => lane.role === "kernel") ?? this.lanes[0];
      this.goTo(this.selected ? bars[bars.indexOf(this.selected) + by] : bars.find((bar) => bar.end >= this.start));
    }

    changeLane(by) {
      const distance = (bar) => Math.max(bar.start - this.middle(this.selected), this.middle(this.selected) - bar.end);
      this.goTo(this.lanes[this.lanes.indexOf(this.selected.lane) + by]?.bars.reduce((best, bar) => (distance(bar) < distance(best) ? bar : best)));
    }

    goTo(bar) {
      if (!bar) return;
      this.select(bar);
      if (!this.isVisible(bar)) this.zoom(1);
    }

    // A mouse marks a range to zoom to. With Shift it moves the view, as a finger does. Two fingers zoom.
    listenToPointers() {
      const held = new Map();
      const range = Object.assign(add(this.canvas, "div", "selection"), { hidden: true });
      let first, hasMoved;
      const marksRange = () => first.pointerType === "mouse" && !first.shiftKey;
      const grip = () => {
        const [one, other = one] = held.values();
        return { x: (one + other) / 2, width: Math.max(Math.abs(one - other), 20) };
      };
      this.canvas.addEventListener("pointerdown", (event) => {
        if (event.button || !this.lanes || !event.target.closest(".lane, .ticks")) return;
        held.set(event.pointerId, event.clientX);
        hasMoved = held.size > 1;
        if (!hasMoved) first = event;
      });
      this.canvas.addEventListener("pointermove", (event) => event.pointerType === "touch" || held.size || this.hover(event));
      addEventListener("pointermove", (event) => {
        if (!held.has(event.pointerId) || !(hasMoved ||= Math.abs(event.clientX - first.clientX) > DRAG_PIXELS)) return;
        const before = grip();
        held.set(event.pointerId, event.clientX);
        const box = this.ticks.getBoundingClientRect();
        tip.hidden = true;
        if (marksRange()) {
          const to = clamp(event.clientX, box.left, box.right);
          range.hidden = false;
          range.style.cssText = `left:${Math.min(first.clientX, to) - this.canvas.getBoundingClientRect().left}px;width:${Math.abs(to - first.clientX)}px`;
          return;
        }
        const length = clamp((this.length * before.width) / grip().width, NARROWEST_VIEW, this.last);
        this.show(this.timeAt(before.x) - ((grip().x - box.left) / box.width) * length, length);
      });
      addEventListener("pointerup", (event) => {
        if (!held.delete(event.pointerId)) return;
        range.hidden = true;
        const [one, other] = [first, event].map(({ clientX }) => clamp(this.timeAt(clientX), this.start, this.start + this.length));
        if (!hasMoved) this.select(this.barAt(first, first.pointerType === "touch" ? 12 : 3));
        else if (marksRange() && one !== other) this.show(Math.min(one, other), Math.abs(other - one));
      });
      addEventListener("pointercancel", (event) => held.delete(event.pointerId) && (range.hidden = true));
    }

    listen() {
      const on = (name, handler, options) => this.canvas.addEventListener(name, handler, options);
      const keys = {
        "+": () => this.zoom(0.5),
        "=": () => this.zoom(0.5),
        "-": () => this.zoom(2),
        0: () => this.zoom(Infinity),
        f: () => this.frame(),
        ArrowLeft: () => this.show(this.start - this.length / 5, this.length),
        ArrowRight: () => this.show(this.start + this.length / 5, this.length),
        ArrowUp: () => this.changeLane(-1),
        ArrowDown: () => this.changeLane(1),
        n: () => this.step(1),
        p: () => this.step(-1),
        Escape: () => this.select(null),
      };
      on("keydown", (event) => {
        const scrollsPage = /^Arrow(Up|Down)/.test(event.key) && !this.selected;
        if (event.ctrlKey || event.metaKey || event.altKey || scrollsPage || !keys[event.key]) return;
        event.preventDefault();
        keys[event.key]();
      });
      on("wheel", (event) => {
        if (event.ctrlKey || event.metaKey) this.zoom(event.deltaY > 0 ? 1.25 : 0.8, this.timeAt(event.clientX));
        else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) this.show(this.start + (event.deltaX / 800) * this.length, this.length);
        else return;
        event.preventDefault();
      }, { passive: false });
      on("pointerleave", () => (tip.hidden = true));
      on("dblclick", (event) => event.target.closest(".lane") && (this.selected ? this.frame() : this.zoom(Infinity)));
      this.box.addEventListener("click", ({ target }) => {
        const { key, start } = target.closest("button")?.dataset ?? {};
        keys[key]?.();
        if (start === undefined) return;
        this.select(this.sheets.find((sheet) => sheet.element.contains(target)).find({ start_us: Number(start) }));
        this.frame();
      });
      for (const list of [this.choice, this.which]) {
        list.addEventListener("change", () => {
          const step = this.which.value;
          const { kind } = [...this.sides].reverse().flat().find((sheet) => sheet.step === step);
          this.open({ name: this.choice.value || this.wanted.at(-1).name, step, kind });
        });
      }
      (this.box.closest(".entry") ?? document).addEventListener("openstep", ({ detail }) => this.openStep(detail));
      this.listenToPointers();
    }
  }

  // A scroll is reported a frame late, by when the tip may already be that of the new place.
  addEventListener("scroll", () => (tip.hidden ||= !hovered || placeOf(hovered.element) !== hovered.place), { capture: true });
  for (const box of document.querySelectorAll(".timelines")) new Timelines(box);
})();
