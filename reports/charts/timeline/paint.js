// A lane's bars on its canvas.

// The style sheet has the colours, under the names of the cores and of the host's causes.
const colours = new Map();
function colourOf(core) {
  if (!colours.has(core)) {
    const probe = add(document.body, "i", `core-${core.toLowerCase().replace(/\W/g, "")}`);
    const style = getComputedStyle(probe);
    colours.set(core, { tone: style.getPropertyValue("--tone") || "#5c6b4f", ink: style.getPropertyValue("--lettering") || "#000" });
    probe.remove();
  }
  return colours.get(core);
}

// Bars narrower than a pixel share it, in the colour that fills most of it and as pale as it is empty.
function paint(lane, start, length, pixels) {
  const ratio = Math.max(devicePixelRatio, 1);
  const height = lane.element.clientHeight || 24;
  Object.assign(lane.canvas, { width: Math.round(pixels * ratio), height: Math.round(height * ratio) });
  const pen = lane.canvas.getContext("2d");
  pen.scale(ratio, ratio);
  pen.font = "12px system-ui, sans-serif";
  pen.textBaseline = "middle";
  const shared = new Map();
  const wide = [];
  for (const bar of lane.bars) {
    if (bar.start > start + length) break;
    if (bar.end < start) continue;
    const [left, right] = [bar.start, bar.end].map((ns) => clamp((ns - start) / length, 0, 1) * pixels);
    const filled = (1 - bar.empty / (bar.end - bar.start || 1)) * (bar.kind.excluded ? 0.3 : 1);
    if (right - left >= 1 && bar.items === 1) {
      wide.push([bar, left, right - left, filled]);
      continue;
    }
    for (let pixel = Math.floor(left); pixel <= right; pixel++) {
      const cores = shared.get(pixel) ?? shared.set(pixel, new Map()).get(pixel);
      cores.set(bar.kind.core, (cores.get(bar.kind.core) ?? 0) + (Math.min(right, pixel + 1) - Math.max(left, pixel)) * filled);
    }
  }
  for (const [pixel, cores] of shared) {
    const parts = [...cores].sort((a, b) => b[1] - a[1]);
    pen.fillStyle = colourOf(parts[0][0]).tone;
    pen.globalAlpha = Math.min(1, parts.reduce((sum, [, part]) => sum + part, lane.role === "idle" ? 0 : 0.3));
    pen.fillRect(pixel, 0, 1, height);
  }
  for (const [{ kind }, left, width, filled] of wide) {
    const { tone, ink } = colourOf(kind.core);
    pen.globalAlpha = filled;
    pen.fillStyle = tone;
    pen.clearRect(left, 0, width > 4 ? width : 0, height);
    pen.fillRect(left, 0, width > 4 ? width - 1 : width, height);
    if (width < 40 || !kind.type) continue;
    const letters = Math.floor((width - 8) / 7);
    pen.fillStyle = ink;
    pen.fillText(printable(kind.type.length > letters ? `${kind.type.slice(0, letters - 1)}…` : kind.type), left + 4, height / 2 + 1, width - 8);
  }
}
