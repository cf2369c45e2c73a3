// Zooms an icicle to the box that is selected, and says what is in that box.
for (const icicle of document.querySelectorAll(".icicle")) {
  const view = icicle.querySelector(".boxes");
  const [reset, caption] = icicle.querySelector(".tools").children;
  const hint = caption.textContent;
  const extent = (box) => ["--at", "--size"].map((name) => Number(box.style.getPropertyValue(name)));
  let from = 0, span = 100;

  const fit = () => {
    view.style.setProperty("--from", from);
    view.style.setProperty("--span", span);
    const pixels = view.clientWidth / span;
    for (const box of view.children) {
      const [at, size] = extent(box);
      const shown = (Math.min(at + size, from + span) - Math.max(at, from)) * pixels;
      box.hidden = shown < 0.5;
      box.classList.toggle("narrow", shown < 28);
      box.tabIndex = shown < 28 ? -1 : 0;
    }
  };
  const zoom = (box) => {
    [from, span] = box ? extent(box) : [0, 100];
    caption.textContent = box ? box.title.split("\n").reverse().join(" · ") : hint;
    reset.disabled = !box;
    fit();
  };
  view.addEventListener("click", (event) => event.target !== view && zoom(event.target));
  icicle.addEventListener("keydown", (event) => event.key === "Escape" && zoom(null));
  reset.addEventListener("click", () => zoom(null));
  new ResizeObserver(fit).observe(view);
}
