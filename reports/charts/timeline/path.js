// The critical path: a row for each rank, and a line that runs along the rank that holds the step up.
// It is drawn on the axis of the sheet below it, so that it lines up with that rank's lanes.
class CriticalPath {
  constructor(timelines, element) {
    const { box, view, sides } = timelines;
    Object.assign(this, { element, view, isWanted: true, toggle: box.querySelector(".toggle input"), line: element.querySelector("polyline") });
    this.stretches = JSON.parse(element.dataset.stretches);
    this.rows = [...element.querySelectorAll(".stream")];
    const sheets = sides[0].filter((sheet) => sheet.origin !== null);
    for (const button of element.querySelectorAll("button")) {
      const sheet = sheets.find(({ name }) => name === button.value);
      Object.assign(button, { disabled: !sheet, onclick: () => timelines.open(sheet) });
    }
    this.toggle.addEventListener("change", () => {
      this.isWanted = this.toggle.checked;
      if (this.isWanted && this.sheet.origin === null) timelines.open(sheets.find(({ name }) => name === this.sheet.name) ?? sheets[0]);
      else timelines.draw();
    });
  }

  draw(sheet) {
    this.sheet = sheet;
    this.toggle.checked = this.isWanted && sheet.origin !== null;
    this.element.hidden = !this.toggle.checked;
    if (this.element.hidden) return;
    const percent = (us) => this.view.percent(1000 * us - sheet.origin);
    for (const row of this.rows) {
      const [from, until] = JSON.parse(row.dataset.step).map(percent);
      row.querySelector("i").style.cssText = `left:${from}%;width:${until - from}%`;
      row.classList.toggle("shown", row.querySelector("button").value === sheet.name);
    }
    const inView = this.stretches.filter(([, from, until]) => percent(until) > 0 && percent(from) < 100);
    this.line.setAttribute("points", inView.map(([row, from, until]) => `${percent(from)},${row + 0.5} ${percent(until)},${row + 0.5}`).join(" "));
  }
}
