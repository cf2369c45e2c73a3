const DRAG_PIXELS = 5;

// A mouse marks a range to zoom to. With Shift it moves the view, as a finger does. Two fingers zoom.
function listenToPointers(timelines) {
  const { canvas, view, selection } = timelines;
  const held = new Map();
  const range = Object.assign(add(canvas, "div", "selection"), { hidden: true });
  let first, hasMoved;
  const marksRange = () => first.pointerType === "mouse" && !first.shiftKey;
  const grip = () => {
    const [one, other = one] = held.values();
    return { x: (one + other) / 2, width: Math.max(Math.abs(one - other), 20) };
  };
  canvas.addEventListener("pointerdown", (event) => {
    if (event.button || !timelines.lanes || !event.target.closest(".lane, .ticks")) return;
    held.set(event.pointerId, event.clientX);
    hasMoved = held.size > 1;
    if (!hasMoved) first = event;
  });
  canvas.addEventListener("pointermove", (event) => event.pointerType === "touch" || held.size || selection.hover(event));
  addEventListener("pointermove", (event) => {
    if (!held.has(event.pointerId) || !(hasMoved ||= Math.abs(event.clientX - first.clientX) > DRAG_PIXELS)) return;
    const before = grip();
    held.set(event.pointerId, event.clientX);
    const box = view.ticks.getBoundingClientRect();
    tip.hidden = true;
    if (marksRange()) {
      const to = clamp(event.clientX, box.left, box.right);
      range.hidden = false;
      range.style.cssText = `left:${Math.min(first.clientX, to) - canvas.getBoundingClientRect().left}px;width:${Math.abs(to - first.clientX)}px`;
      return;
    }
    const length = clamp((view.length * before.width) / grip().width, NARROWEST_VIEW, view.last);
    view.show(view.timeAt(before.x) - ((grip().x - box.left) / box.width) * length, length);
  });
  addEventListener("pointerup", (event) => {
    if (!held.delete(event.pointerId)) return;
    range.hidden = true;
    const [one, other] = [first, event].map(({ clientX }) => clamp(view.timeAt(clientX), view.start, view.start + view.length));
    if (!hasMoved) selection.select(selection.barAt(first, first.pointerType === "touch" ? 12 : 3));
    else if (marksRange() && one !== other) view.show(Math.min(one, other), Math.abs(other - one));
  });
  addEventListener("pointercancel", (event) => held.delete(event.pointerId) && (range.hidden = true));
}
