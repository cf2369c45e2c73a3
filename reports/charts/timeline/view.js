// The stretch of time that is in view, and its axis.
const NARROWEST_VIEW = 50;

class View {
  constructor({ box, canvas, words }, onChange) {
    Object.assign(this, { words, onChange, start: 0, length: Infinity, output: box.querySelector("output"), ticks: addRow(canvas, "", "ticks") });
    canvas.prepend(this.ticks.parentElement);
  }

  get pixels() {
    return this.ticks.clientWidth || 700;
  }

  show(start, length) {
    this.length = clamp(length, NARROWEST_VIEW, this.last);
    this.start = clamp(start, 0, this.last - this.length);
    const [from, until] = [this.start, this.start + this.length].map((ns) => time(ns, this.length / 100, this.start + this.length));
    this.output.value = fill(this.words.showing, { start: from, end: until });
    this.onChange();
  }

  // With no point given, a selected bar stays in view: it is the middle of what follows.
  zoom(factor, { around = this.start + this.length / 2, bar } = {}) {
    const length = clamp(this.length * factor, NARROWEST_VIEW, this.last);
    this.show(bar ? this.middle(bar) - length / 2 : around - ((around - this.start) * length) / this.length, length);
  }

  frame(bar) {
    if (bar) this.zoom((5 * (bar.end - bar.start)) / this.length, { bar });
  }

  middle(bar) {
    return (Math.max(bar.start, 0) + Math.min(bar.end, this.last)) / 2;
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

  drawTicks() {
    const { pixels } = this;
    const rough = this.length / Math.max(pixels / 100, 2);
    const power = 10 ** Math.floor(Math.log10(rough));
    const step = power * [1, 2, 5, 10].find((digit) => digit * power >= rough);
    this.ticks.replaceChildren();
    for (let tick = Math.ceil(this.start / step) || 0; this.percent(tick * step) < 100 - 6500 / pixels; tick++) {
      add(this.ticks, "span", "", time(tick * step, step, this.start + this.length)).style.left = `${this.percent(tick * step)}%`;
    }
  }
}
