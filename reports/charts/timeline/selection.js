// The selected bar: its marker, its details, and the way to its neighbours.
const placeOf = (element) => JSON.stringify(element.getBoundingClientRect());
let hovered;
// A scroll is reported a frame late, by when the tip may already be that of the new place.
addEventListener("scroll", () => (tip.hidden ||= !hovered || placeOf(hovered.element) !== hovered.place), { capture: true });

class Selection {
  constructor(timelines) {
    const { box, view, words } = timelines;
    Object.assign(this, { timelines, box, view, words, bar: null, side: 0, panel: box.querySelector(".picked"), marker: add(box, "i", "marker") });
    this.marker.hidden = true;
  }

  drawMarker() {
    const { bar } = this;
    this.marker.hidden = !bar || !this.view.isVisible(bar);
    if (this.marker.hidden) return;
    this.marker.style.cssText = `left:${this.view.percent(bar.start)}%;width:${this.view.percent(bar.end) - this.view.percent(bar.start)}%`;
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
    const pairs = bar.lane.role === "idle" ? bar.lane.sheet.explain(bar) : isMerged ? [[this.words.longest, kind.type]] : details;
    for (const [name, text] of pairs) {
      if (!text) continue;
      add(list, "dt", "", name);
      add(list, "dd", "", text);
    }
  }

  select(bar) {
    this.bar = bar;
    this.box.querySelector('[data-key="f"]').disabled = !bar;
    this.panel.replaceChildren();
    tip.hidden = true;
    this.drawMarker();
    if (!bar) return;
    this.side = this.timelines.sheets.indexOf(bar.lane.sheet);
    this.describe(this.panel, bar);
    if (this.timelines.sheets.length > 1) add(this.panel, "p", "whose", bar.lane.sheet.element.querySelector("b").textContent);
    for (const [{ number, claim }] of this.timelines.findings.flagged.filter(([, flagged]) => flagged === bar)) add(this.panel, "p", "found", `${number}. ${claim}`);
  }

  // The bar under the pointer, or failing that within `slack` pixels. A shared bar yields to one of its own.
  // Between the bars of the device's lanes it is the gap, if the device is idle there.
  barAt(event, slack) {
    const lane = this.timelines.lanes?.find(({ element }) => element.contains(event.target));
    const at = this.view.timeAt(event.clientX);
    const reach = (slack * this.view.length) / this.view.ticks.clientWidth;
    const distance = (bar) => Math.max(bar.start - at, at - bar.end, 0);
    let near = lane?.bars.filter((bar) => distance(bar) <= reach) ?? [];
    if (!near.length && ["kernel", "communication", "copy"].includes(lane?.role)) near = lane.sheet.gaps.filter((gap) => !distance(gap));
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

  // Along the selection's lane. With no selection, from the first kernel in view, on the side that was used last.
  step(by) {
    const { bars } = this.bar?.lane ?? this.laneLike();
    this.goTo(this.bar ? bars[bars.indexOf(this.bar) + by] : bars.find((bar) => bar.end >= this.view.start));
  }

  nextGap() {
    const idle = (gap) => gap.end - gap.start - gap.empty;
    const gaps = [...this.timelines.sheets[this.side].gaps].sort((a, b) => idle(b) / b.items - idle(a) / a.items);
    this.goTo(gaps[(gaps.indexOf(this.bar) + 1) % gaps.length]);
  }

  changeLane(by) {
    const { lanes } = this.timelines;
    this.goToLane(lanes[lanes.indexOf(this.bar.lane) + by]);
  }

  changeSide() {
    if (this.timelines.sheets.length < 2) return;
    this.side = 1 - this.side;
    if (this.bar) this.goToLane(this.laneLike(this.bar.lane));
    else this.step(1);
  }

  // Of the current side.
  laneLike({ role, id } = {}) {
    const { lanes } = this.timelines.sheets[this.side];
    const alike = lanes.filter((lane) => lane.role === role);
    return alike.find((lane) => lane.id === id) ?? alike[0] ?? lanes.find((lane) => lane.role === "kernel") ?? lanes[0];
  }

  // To its bar that is nearest in time.
  goToLane(lane) {
    const at = this.view.middle(this.bar);
    const distance = (bar) => Math.max(bar.start - at, at - bar.end);
    this.goTo(lane?.bars.reduce((best, bar) => (distance(bar) < distance(best) ? bar : best)));
  }

  goTo(bar) {
    if (!bar) return;
    this.select(bar);
    if (!this.view.isVisible(bar)) this.view.zoom(1, { bar });
    bar.lane.element.scrollIntoView({ block: "nearest" });
  }
}
