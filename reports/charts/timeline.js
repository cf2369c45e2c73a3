// Timelines. Each side shows one sheet, the lanes of one step of a device, and all share a time axis that zooms. Times are nanoseconds.
// This file chooses the sheets. The other parts are in timeline/, and share its scope.
class Timelines {
  constructor(box) {
    this.box = box;
    this.words = JSON.parse(box.dataset.words);
    this.canvas = box.querySelector(".canvas");
    [this.choice, this.which] = box.querySelectorAll("select");
    this.instead = box.querySelector(".instead");
    this.sides = [...box.querySelectorAll(".side")].map((side) => [...side.children].map((element) => new Sheet(element, this.words)));
    this.sheets = [];
    this.view = new View(this, () => this.draw());
    this.selection = new Selection(this);
    this.findings = new Findings(this);
    const path = box.querySelector(".path");
    this.path = path && new CriticalPath(this, path);
    box.classList.add("able");

    const names = [...new Set(this.sides.filter((sheets) => sheets.some(({ name }) => name !== sheets[0].name)).flat().map(({ name }) => name))];
    this.choice.append(...names.sort(new Intl.Collator("en", { numeric: true }).compare).map((name) => new Option(name)));
    this.choice.hidden = !names.length;
    this.listen();
    // Where a stall is what the head gained, its typical step would look like the base's.
    const stall = this.sides[1] && this.findings.all.find(({ number, place }) => number === 1 && place.step !== null);
    this.open(stall?.sheets[0] ?? this.sides.at(-1)[0]).then(() => new ResizeObserver(() => this.draw()).observe(this.view.ticks));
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
    const wasWhole = !(this.view.length < this.view.last) || sheets.some((sheet, side) => sheet.step !== this.sheets[side].step);
    this.sheets = sheets;
    for (const sheet of this.sides.flat()) sheet.element.hidden = !sheets.includes(sheet);
    this.lanes = sheets.flatMap((sheet) => sheet.lanes);
    this.view.last = Math.max(NARROWEST_VIEW, ...sheets.map((sheet) => sheet.length));
    this.findings.flag(sheets);
    this.drawLegend();
    this.selection.select(sheets.includes(this.selection.bar?.lane.sheet) ? this.selection.bar : null);
    this.view.show(this.view.start, wasWhole ? Infinity : this.view.length);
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

  drawLegend() {
    const legend = this.box.querySelector(".legend");
    legend.replaceChildren();
    for (const core of [...new Set(this.lanes.flatMap((lane) => lane.bars.map((bar) => bar.kind.core)))].slice(0, 20)) {
      add(legend, "span", "core", this.words.cores[core] ?? core).style.setProperty("--tone", colourOf(core).tone);
    }
  }

  draw() {
    const { view } = this;
    for (const lane of this.lanes) paint(lane, view.start, view.length, view.pixels);
    view.drawTicks();
    this.findings.draw();
    this.selection.drawMarker();
    this.path?.draw(this.sheets[0]);
  }

  listen() {
    for (const list of [this.choice, this.which]) {
      list.addEventListener("change", () => {
        const step = this.which.value;
        const { kind } = [...this.sides].reverse().flat().find((sheet) => sheet.step === step);
        this.open({ name: this.choice.value || this.wanted.at(-1).name, step, kind });
      });
    }
    (this.box.closest(".entry") ?? document).addEventListener("openstep", ({ detail }) => this.openStep(detail));
    listenToKeys(this);
    listenToPointers(this);
  }
}

if (window.DecompressionStream) for (const box of document.querySelectorAll(".timelines")) new Timelines(box);
