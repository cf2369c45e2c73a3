// What every chart does: an axis leaves out labels that would collide, and a mark answers a tap.
(() => {
  function inkOf(label) {
    const range = document.createRange();
    range.selectNodeContents(label);
    return range.getBoundingClientRect();
  }
  const collide = (a, b) => a.left < b.right + 5 && b.left < a.right + 5 && a.top < b.bottom - 3 && b.top < a.bottom - 3;

  // Every second label, or every third, so that those which stay are evenly spaced. Zero stays.
  function crowded(axis) {
    const labels = [...axis.children];
    const boxes = labels.map(inkOf);
    const zero = Math.max(0, labels.findIndex((label) => /^0\D?$/.test(label.textContent)));
    const isOnPage = (box) => box.left >= 0 && box.right <= document.documentElement.clientWidth;
    for (let every = 1; ; every++) {
      const kept = boxes.filter((box, at) => (at - zero) % every === 0 && isOnPage(box));
      if (!kept.some((box, at) => at && collide(box, kept[at - 1]))) return labels.filter((_, at) => !kept.includes(boxes[at]));
    }
  }
  const sizes = new ResizeObserver((entries) => {
    const axes = entries.map((entry) => entry.target).filter((axis) => axis.offsetWidth);
    for (const axis of axes) for (const label of axis.children) label.classList.remove("crowded");
    for (const label of axes.flatMap(crowded)) label.classList.add("crowded");
  });
  for (const axis of document.querySelectorAll(":is(.plot, .chart) > :is(.ticks, .scale, .ends.each)")) sizes.observe(axis);

  // A finger cannot hover, and is wider than a dot.
  const REACH = 24;
  function markAt({ target, clientX, clientY }) {
    const chart = target.closest(".plot, .chart, .cores, td");
    if (!chart || target.closest("a, button")) return null;
    const distance = (dot) => {
      const box = dot.getBoundingClientRect();
      return Math.hypot(box.x + box.width / 2 - clientX, box.y + box.height / 2 - clientY);
    };
    const near = [...chart.querySelectorAll(".point[title]")].filter((dot) => distance(dot) < REACH);
    return near.sort((a, b) => distance(a) - distance(b))[0] ?? target.closest("[title], path:has(> title)");
  }
  const told = Object.assign(document.createElement("p"), { className: "told", role: "status", hidden: true });
  document.body.append(told);
  addEventListener("click", (event) => {
    const mark = markAt(event);
    document.querySelector(".asked")?.classList.remove("asked");
    told.textContent = mark ? (mark.title ?? mark.textContent) : "";
    told.hidden = !told.textContent || told.textContent === mark.innerText;
    if (told.hidden) return;
    mark.classList.add("asked");
    const room = document.documentElement.clientWidth - told.offsetWidth - 8;
    const above = event.clientY - told.offsetHeight - REACH;
    told.style.left = `${Math.max(8, Math.min(event.clientX - told.offsetWidth / 2, room))}px`;
    told.style.top = `${scrollY + (above > 60 ? above : event.clientY + REACH)}px`;
  });
  addEventListener("resize", () => (told.hidden = true));
})();
