// Where a line may break: never between a number and its unit or in a flag's dashes, and by choice between a name's words.
(() => {
  const WHOLE = /([-+]?\d[\d,.]* (?:us|ms|s|[KMGT]i?B(?:\/s)?|TFLOPS)\b|(?<![\w-])--[a-z]{1,20})/;
  const BETWEEN_WORDS = /(?<=\w{2}_|\w::|\S\/)(?=\w{2})|(?<=[a-z]{3})(?=[A-Z][a-z]{2})/;
  const LONG_WORD = /[\w:]{10}/;

  function pieces(text, isName) {
    return text.split(WHOLE).flatMap((part, at) => {
      if (at % 2) return Object.assign(document.createElement("span"), { className: "whole", textContent: part });
      if (!isName || !LONG_WORD.test(part)) return part;
      return part.split(BETWEEN_WORDS).flatMap((word) => [document.createElement("wbr"), word]).slice(1);
    });
  }
  const walker = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
  const changes = [];
  while (walker.nextNode()) {
    const { data, parentElement: parent } = walker.currentNode;
    if (!WHOLE.test(data) && !LONG_WORD.test(data)) continue;
    if (parent.matches("td.r, .whole") || parent.closest("pre, script, svg, .plot, .value, .ticks, .tools")) continue;
    // Chromium breaks at a <wbr> even where wrapping is off, so a name gets them only where it may wrap.
    const isName = parent.matches("th, .name, .key, :not(.extra) > code, .brief td:first-child")
      || (parent.matches("h1, p, summary") && /[\w:/*]{24}/.test(data));
    if (isName || WHOLE.test(data)) changes.push([walker.currentNode, isName]);
  }
  for (const [text, isName] of changes) text.replaceWith(...pieces(text.data, isName));
})();
