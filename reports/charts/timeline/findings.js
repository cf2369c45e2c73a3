// The findings on a timeline: their flags, and the links that lead to their bars. They are those of the last side: the run, or the head.
class Findings {
  constructor(timelines) {
    const { box, view, sides, selection } = timelines;
    Object.assign(this, { timelines, view, selection });
    const entry = box.closest(".entry");
    box.id = `${entry?.id ?? "page"}-timeline`;
    this.all = [...(entry ?? document).querySelectorAll(".cards [data-place]")].flatMap((link) => {
      const place = JSON.parse(link.dataset.place);
      // A kernel runs in every step of its kind. A gap is known by its time in the typical one.
      const isTypical = ({ name, number }) => sides.at(-1).some((other) => other.isTypical && other.name === name && other.number === number);
      const isAlike = (sheet) => isTypical(sheet) || (place.op_type && sheet.origin !== null);
      const holds = (sheet) => (place.step === null ? isAlike(sheet) && sheet.kind === place.step_kind : sheet.number === place.step);
      const sheets = sides.at(-1).filter((sheet) => holds(sheet) && (place.rank === null || sheet.rank === place.rank));
      if (!sheets.length) return [];
      const card = link.closest(".cards > li");
      const finding = { place, sheets, number: [...card.parentElement.children].indexOf(card) + 1, claim: card.querySelector(".claim").textContent };
      Object.assign(link, { href: `#${box.id}`, hidden: false });
      link.addEventListener("click", () => this.jump(finding));
      return [finding];
    });
  }

  flag(sheets) {
    const head = sheets.at(-1);
    this.flagged = this.all.filter((finding) => finding.sheets.includes(head)).map((finding) => [finding, head.find(finding.place)]).filter(([, bar]) => bar);
    for (const sheet of sheets) sheet.flags.parentElement.hidden = sheet !== head || !this.flagged.length;
    this.row = head.flags;
  }

  async jump(finding) {
    await Promise.all(finding.sheets.map((sheet) => sheet.load()));
    const [bar] = finding.sheets.map((sheet) => sheet.find(finding.place)).filter(Boolean).sort((a, b) => b.end - b.start - (a.end - a.start));
    await this.timelines.open(bar?.lane.sheet ?? finding.sheets[0]);
    this.selection.select(bar);
    if (bar) this.view.frame(bar);
    else add(this.selection.panel, "p", "", `${finding.number}. ${finding.claim} ${this.timelines.words.absent}`);
    // The link itself scrolls, and takes the focus, once its click has been handled.
    setTimeout(() => this.timelines.canvas.focus({ preventScroll: true }));
  }

  // Flags that would cover each other stand side by side.
  draw() {
    const [flags, pixels] = [this.row, this.view.pixels];
    flags.replaceChildren();
    const shown = this.flagged.filter(([, bar]) => this.view.isVisible(bar)).sort(([, a], [, b]) => this.view.middle(a) - this.view.middle(b));
    let free = 0;
    shown.forEach(([finding, bar], index) => {
      const wanted = ((this.view.percent(bar.start) + this.view.percent(bar.end)) / 200) * pixels - 12;
      const left = Math.min(Math.max(wanted, free), pixels - 25 * (shown.length - index));
      const flag = Object.assign(add(flags, "button", "", String(finding.number)), { type: "button", title: finding.claim, onclick: () => this.jump(finding) });
      flag.style.left = `${(100 * left) / pixels}%`;
      free = left + 25;
    });
  }
}
