// Keys, the wheel, and the buttons that stand for keys.
function listenToKeys(timelines) {
  const { box, canvas, view, selection } = timelines;
  const on = (name, handler, options) => canvas.addEventListener(name, handler, options);
  const keys = {
    "+": () => view.zoom(0.5, { bar: selection.bar }),
    "=": () => view.zoom(0.5, { bar: selection.bar }),
    "-": () => view.zoom(2, { bar: selection.bar }),
    0: () => view.zoom(Infinity),
    f: () => view.frame(selection.bar),
    ArrowLeft: () => view.show(view.start - view.length / 5, view.length),
    ArrowRight: () => view.show(view.start + view.length / 5, view.length),
    ArrowUp: () => selection.changeLane(-1),
    ArrowDown: () => selection.changeLane(1),
    n: () => selection.step(1),
    p: () => selection.step(-1),
    g: () => selection.nextGap(),
    s: () => selection.changeSide(),
    Escape: () => selection.select(null),
  };
  // On the whole box, so that keys still work after a click on one of its buttons.
  box.addEventListener("keydown", (event) => {
    if (event.target.matches("select") || !timelines.lanes) return;
    const scrollsPage = /^Arrow(Up|Down)/.test(event.key) && !selection.bar;
    if (event.ctrlKey || event.metaKey || event.altKey || scrollsPage || !keys[event.key]) return;
    event.preventDefault();
    keys[event.key]();
  });
  on("wheel", (event) => {
    if (event.ctrlKey || event.metaKey) view.zoom(event.deltaY > 0 ? 1.25 : 0.8, { around: view.timeAt(event.clientX) });
    else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) view.show(view.start + (event.deltaX / 800) * view.length, view.length);
    else return;
    event.preventDefault();
  }, { passive: false });
  on("pointerleave", () => (tip.hidden = true));
  on("dblclick", (event) => event.target.closest(".lane") && (selection.bar ? view.frame(selection.bar) : view.zoom(Infinity)));
  box.addEventListener("click", ({ target }) => {
    const { key, start } = target.closest("button")?.dataset ?? {};
    keys[key]?.();
    if (start === undefined) return;
    selection.select(timelines.sheets.find((sheet) => sheet.element.contains(target)).find({ start_us: Number(start) }));
    view.frame(selection.bar);
  });
}
