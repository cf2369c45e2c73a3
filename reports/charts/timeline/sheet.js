// The lanes of one step of a device.
class Sheet {
  constructor(element, words) {
    const { name, step, rank, kind, number, span, typical, origin, host } = element.dataset;
    Object.assign(this, { element, words, name, step, rank: JSON.parse(rank), kind: JSON.parse(kind), lanes: [] });
    Object.assign(this, { number: Number(number), length: Math.round(1000 * span), isTypical: typical !== undefined, hasHost: host !== undefined });
    // Where the sheet starts on the critical path's clock, if it is of that step.
    this.origin = origin === undefined ? null : 1000 * origin;
  }

  // Unpacked when first needed, since a page may hold many ranks.
  load() {
    return (this.loading ??= this.unpack());
  }

  async unpack() {
    const script = this.element.querySelector("script");
    const packed = new Blob([Uint8Array.from(atob(script.textContent), (letter) => letter.charCodeAt(0))]);
    const { kinds, lanes, causes, why } = await new Response(packed.stream().pipeThrough(new DecompressionStream("deflate"))).json();
    const holder = document.createElement("div");
    this.flags = addRow(holder, this.words.findings, "flags");
    this.lanes = lanes.map((columns) => {
      const lane = { sheet: this, role: columns.role, id: columns.id };
      const nameless = { core: columns.role };
      let end = 0;
      lane.bars = columns.wait.map((wait, i) => {
        const start = end + wait;
        end = start + columns.duration[i];
        return { lane, kind: kinds[columns.kind[i]] ?? nameless, start, end, items: columns.items[i], empty: columns.empty[i] };
      });
      lane.element = addRow(holder, this.label(columns, lanes), `lane ${columns.role}`);
      lane.canvas = add(lane.element, "canvas");
      return lane;
    });
    script.replaceWith(holder);
    this.causes = causes;
    this.gaps = this.lanes.find((lane) => lane.role === "idle")?.bars ?? [];
    why.forEach((numbers, i) => (this.gaps[i].why = numbers));
  }

  // What the host did in a gap, as pairs of a time and its cause, worded as in the table of idle time.
  explain({ why = [], start, end, empty }) {
    const { words } = this;
    const count = Math.ceil(why.length / 2);
    const times = why.slice(count);
    times.unshift(times.reduce((left, ns) => left - ns, end - start - empty));
    const pieces = why.slice(0, count).map((index) => this.causes[index]);
    if (pieces.every(([cause]) => cause === "unknown")) return [[words.cause, this.hasHost ? words.unlinked : words.noHost]];
    const worded = ([cause, name]) => {
      if (name === null || cause === "data_loader" || cause === "gc") return words.causes[cause];
      return cause === "call" ? name : fill(words.named, { cause: words.causes[cause], name });
    };
    return pieces.map((piece, i) => [count > 1 ? time(times[i]) : words.cause, worded(piece)]);
  }

  // Threads are counted from 1, since their ids are long and mean little.
  label({ role, id }, lanes) {
    const word = this.words.lanes[role];
    if (role === "kernel" || role === "communication") {
      if (id === "-1") return this.words.other;
      if (id === null) return word;
      if (role === "kernel") return `${this.words.stream} ${id}`;
      return lanes.filter((lane) => lane.role === role).length > 1 ? `${word} ${id}` : word;
    }
    const roles = role === "queue" ? [role] : ["range", "host"];
    const threads = [...new Set(lanes.filter((lane) => roles.includes(lane.role)).map((lane) => lane.id))];
    return id !== null && threads.length > 1 ? `${word} ${threads.indexOf(id) + 1}` : word;
  }

  // What a finding's place names: the longest task of a type, with its shapes if they are drawn, or a gap.
  find(place) {
    const bars = (...roles) => this.lanes.filter((lane) => roles.includes(lane.role)).flatMap((lane) => lane.bars);
    const longest = (some) => some.reduce((best, bar) => (best && best.end - best.start >= bar.end - bar.start ? best : bar), null);
    if (Number.isInteger(place.step)) return longest(bars("idle"));
    if (!place.op_type) {
      const at = Math.round(1000 * place.start_us);
      return bars("idle").findLast((bar) => bar.start <= at && at < bar.end);
    }
    const shapes = place.input_shapes?.slice(0, 400);
    return longest(bars("kernel", "communication").filter(({ kind, items }) =>
      items === 1 && kind.type === place.op_type.slice(0, 400) && (!shapes || kind.details?.[1] === shapes)));
  }
}
