// What every page does: the theme, the menu, links into folded parts, "How this was computed", and printing.
"use strict";
(() => {
  const root = document.documentElement;
  root.classList.add("js");

  // A browser may refuse storage to a file. The theme then lasts until the page is closed.
  function stored(use) {
    try { return use(localStorage); } catch { return null; }
  }
  const theme = stored((storage) => storage.getItem("tracepipe-theme"));
  if (theme) root.dataset.theme = theme;
  document.getElementById("theme").addEventListener("click", () => {
    const dark = getComputedStyle(root).colorScheme === "dark";
    root.dataset.theme = dark ? "light" : "dark";
    stored((storage) => storage.setItem("tracepipe-theme", root.dataset.theme));
  });

  // The masthead shows the sections that fit on one line. If some do not, a button lists them all.
  const menu = document.getElementById("menu");
  const nav = menu.previousElementSibling;
  const showMenu = (isOpen) => menu.setAttribute("aria-expanded", nav.classList.toggle("open", isOpen));
  function fitMenu() {
    const links = [...nav.children];
    const wrapped = () => links.filter((link) => !link.offsetWidth || link.offsetTop > links[0].offsetTop);
    showMenu(false);
    for (const link of links) link.classList.remove("spare");
    menu.hidden = true;
    menu.hidden = !wrapped().length;
    for (const link of wrapped()) link.classList.add("spare");
  }
  // A phone's address bar changes the height while the page scrolls.
  let width = innerWidth;
  addEventListener("resize", () => width !== (width = innerWidth) && fitMenu());
  fitMenu();
  addEventListener("click", (event) => {
    showMenu(event.target === menu && !nav.matches(".open"));
    if (nav.matches(".open")) nav.firstElementChild.focus();
  });
  addEventListener("keydown", (event) => {
    if (event.key !== "Escape" || !nav.matches(".open")) return;
    showMenu(false);
    menu.focus();
  });

  // A click only unfolds. The browser does the scrolling, so that Back returns to where the link was.
  function unfold(hash) {
    const target = document.getElementById(hash.slice(1));
    let wasFolded = false;
    for (let part = target; part; part = part.parentElement) {
      if (part.tagName === "DETAILS" && !part.open) part.open = wasFolded = true;
    }
    return wasFolded ? target : null;
  }
  addEventListener("click", (event) => {
    const link = event.target.closest('a[href^="#"]');
    if (link) unfold(link.hash);
  });
  addEventListener("hashchange", () => unfold(location.hash)?.scrollIntoView());
  unfold(location.hash)?.scrollIntoView();

  // Each query is in the file once. A section gets its copy when it is asked for.
  function quoteSources(how) {
    for (const link of how.querySelectorAll("a")) {
      const source = document.getElementById(link.hash.slice(1));
      const copy = document.createElement("pre");
      copy.textContent = (source.querySelector("pre") ?? source).textContent;
      copy.tabIndex = 0;
      link.after(copy);
    }
  }
  for (const how of document.querySelectorAll(".how")) {
    how.addEventListener("toggle", () => quoteSources(how), { once: true });
  }

  let folded = [];
  addEventListener("beforeprint", () => {
    folded = [...document.querySelectorAll("details:is(.entry, .detail):not([open])")];
    for (const entry of folded) entry.open = true;
  });
  addEventListener("afterprint", () => {
    for (const entry of folded) entry.open = false;
  });
})();
