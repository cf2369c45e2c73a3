// The chart of every step names the bar under the pointer, and a click asks the timeline for that step.
for (const figure of document.querySelectorAll(".plot.steps")) {
  const { text, warmUp, slots } = figure.dataset;
  const kinds = JSON.parse(figure.dataset.kinds);
  const bars = JSON.parse(figure.dataset.bars).map(([slot, top, number, us, kind, isWarmUp]) => ({ slot, top, number, us, kind, isWarmUp }));
  const area = figure.querySelector("svg");
  const output = figure.querySelector("output");

  // The nearest, so that a thin bar which stands out is easy to hit. In a slot the shorter come first.
  const barAt = ({ clientX, clientY }) => {
    const box = area.getBoundingClientRect();
    const distance = ({ slot, top }) => Math.abs(box.left + ((slot + 0.5) / slots) * box.width - clientX)
      + Math.max(0, box.bottom - (top / 100) * box.height - clientY) / 25;
    return bars.reduce((best, bar) => (distance(bar) < distance(best) ? bar : best));
  };
  area.addEventListener("pointermove", (event) => {
    const { number, us, kind, isWarmUp } = barAt(event);
    const [unit, size] = us >= 1e6 ? ["s", 1e6] : us >= 1e3 ? ["ms", 1e3] : ["us", 1];
    const facts = [text.replace("{number}", number), kinds[1] && kinds[kind][1], `${Number((us / size).toPrecision(3))} ${unit}`, isWarmUp && warmUp];
    output.value = facts.filter(Boolean).join(" · ");
  });
  area.addEventListener("pointerleave", () => (output.value = ""));
  area.addEventListener("click", (event) => {
    const { number, us, kind } = barAt(event);
    figure.dispatchEvent(new CustomEvent("openstep", { bubbles: true, detail: { number, us, kind: kinds[kind][0] } }));
  });
}
