// A tree of weights as rows of boxes: an icicle or, upwards, a flame graph.
"use strict";

const ROW_HEIGHT = 22;
const FEWEST_LETTERS = 14; // A shorter piece of a name tells nothing, and is left out.
const KIND_COLOURS = ["#f6c177", "#9cc7e6", "#9bd3ae", "#f0a6a0", "#c9b8e6", "#e3d27f", "#8fd3d6", "#e0b3cf"];

class Icicle {
  // `boxes` are {parent, weight, name, location, kind}. The root is first, and `parent` is an earlier index.
  // The options are `title`, `format(weight)`, `upwards`, `kinds` (to share another's colours),
  // `first` (the index selected at the start) and `describe(element, box)`, which adds to the details.
  constructor(parent, boxes, options) {
    Object.assign(this, { boxes, id: parent.id, first: 0 }, options);
    this.layOut();
    this.build(parent);
    view.watch([this.key("find")], () => this.search());
    view.watch(["find", "zoom", "at"].map((name) => this.key(name)), () => this.draw());
    // This also runs when a hidden chart is first shown.
    new ResizeObserver(() => this.chart.clientWidth === this.width || this.draw()).observe(this.chart);
  }

  key(name) {
    return `${this.id}.${name}`;
  }

  get zoomed() {
    return this.boxes[view.get(this.key("zoom"), 0)] ?? this.boxes[0];
  }

  get selected() {
    return this.boxes[view.get(this.key("at"), this.first)] ?? this.zoomed;
  }

  layOut() {
    this.boxes.forEach((box, index) => Object.assign(box, { index, below: [], own: box.weight }));
    for (const box of this.boxes.slice(1)) {
      box.above = this.boxes[box.parent];
      box.above.below.push(box);
      box.above.own -= box.weight;
    }
    for (const box of this.boxes) box.below.sort((a, b) => b.weight - a.weight);
    // D3 weighs leaves only, so each box gets a last, unseen leaf with its own weight.
    d3.layout
      .partition()
      .sort(null)
      .children((box) => box.below && [...box.below, { own: Math.max(box.own, 0) }])
      .value((leaf) => leaf.own)(this.boxes[0]);
    this.kinds ??= [...new Set(this.boxes.map((box) => box.kind).filter(Boolean))];
    this.colour = d3.scale.ordinal().domain(this.kinds).range(KIND_COLOURS);
  }

  build(parent) {
    const controls = add(parent, "div", "", { className: "controls" });
    const search = add(add(controls, "label", "Search "), "input", "", { type: "search", id: this.key("find") });
    view.bind(search, this.key("find"));
    search.addEventListener("keydown", (event) => event.key === "Enter" && this.goToMatch(event.shiftKey ? -1 : 1));
    this.found = add(controls, "span", "", { className: "found", role: "status" });
    add(controls, "button", "Show all", { id: this.key("all") }).onclick = () => this.choose(this.selected, this.boxes[0]);
    const legend = add(controls, "span", "", { className: "legend" });
    for (const kind of this.kinds) add(legend, "span", kind).style.borderColor = this.colour(kind);

    this.chart = add(parent, "div", "", { className: "icicle", id: this.key("chart"), tabIndex: 0, role: "tree" });
    this.chart.ariaLabel = this.title;
    this.chart.onkeydown = (event) => this.press(event, search);
    this.chart.onmouseleave = () => this.tell(this.selected);
    this.rows = add(this.chart, "div");
    this.details = add(parent, "div", "", { className: "details" });
    const help = "Click or Enter zooms, Escape zooms out, arrows move, / searches, n finds the next.";
    add(parent, "p", help, { className: "note" });
  }

  press(event, search) {
    const box = this.selected;
    const row = () => this.shown.filter((other) => other.depth === box.depth).sort((a, b) => a.x - b.x);
    const move = (to) => to && this.choose(to, this.zoomFor(to), this.key("at"));
    const [toRoot, toLeaf] = this.upwards ? ["ArrowDown", "ArrowUp"] : ["ArrowUp", "ArrowDown"];
    const zoomOut = () => this.choose(box, this.ancestors(this.zoomed).findLast((up) => up.dx > this.zoomed.dx * 1.02) ?? this.boxes[0]);
    const action = {
      [toRoot]: () => move(box.above),
      [toLeaf]: () => move(box.below[0]),
      ArrowLeft: () => move(row().findLast((other) => other.x < box.x)),
      ArrowRight: () => move(row().find((other) => other.x > box.x)),
      Home: () => this.choose(this.boxes[0], this.boxes[0]),
      Enter: () => this.choose(box, box),
      Escape: zoomOut,
      Backspace: zoomOut,
      "/": () => search.focus(),
      n: () => this.goToMatch(1),
      N: () => this.goToMatch(-1),
    }[event.key];
    if (!action || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    action();
  }

  choose(box, zoomed, run = null) {
    view.set({ [this.key("at")]: box.index, [this.key("zoom")]: zoomed.index || null }, run);
  }

  // From the root down to the box itself.
  ancestors(box) {
    const path = [];
    for (; box; box = box.above) path.push(box);
    return path.reverse();
  }

  // The zoom nearest to the present one at which the box can be seen.
  zoomFor(box) {
    const path = this.ancestors(box);
    const from = path.includes(this.zoomed) ? this.zoomed.depth : this.ancestors(this.zoomed).includes(box) ? box.depth : 0;
    return path.slice(from).find((zoomed) => box.dx >= zoomed.dx * 0.02) ?? box;
  }

  search() {
    const text = view.get(this.key("find"));
    let total = 0;
    for (const box of this.boxes) {
      box.matches = Boolean(text) && mentions(box, text);
      box.counted = box.matches || box.above?.counted;
      if (box.matches && !box.above?.counted) total += box.weight;
    }
    this.matches = this.boxes.filter((box) => box.matches).sort((a, b) => b.weight - a.weight);
    const found = `${count(this.matches.length)} found: ${this.format(total)}, ${share(total, this.boxes[0].weight)}`;
    this.found.textContent = !text ? "" : this.matches.length ? found : "Nothing matches";
    this.chart.classList.toggle("searching", Boolean(text));
  }

  goToMatch(step) {
    const now = this.matches.indexOf(this.selected);
    const box = this.matches.at(now < 0 ? 0 : (now + step) % this.matches.length);
    if (box) this.choose(box, this.zoomFor(box));
  }

  // The fullest label that fits.
  label(box, letters) {
    const weighed = `${box.name}  ${this.format(box.weight)}`;
    const unqualified = box.name.replace(/\b([A-Z][\w']*\.)+(?=\S)/g, "");
    const cut = letters >= FEWEST_LETTERS ? `${unqualified.slice(0, letters - 1)}…` : "";
    const choices = [box.location && `${weighed}  ${box.location}`, weighed, box.name, unqualified, cut];
    return choices.find((text) => text && text.length <= letters) ?? "";
  }

  draw() {
    const { zoomed, selected, chart } = this;
    this.tell(selected);
    this.width = chart.clientWidth;
    if (!this.width) return;
    const scale = d3.scale.linear().domain([zoomed.x, zoomed.x + zoomed.dx]).range([0, this.width]).clamp(true);
    const width = (box) => (box.depth <= zoomed.depth ? this.width : scale(box.x + box.dx) - scale(box.x));
    this.shown = this.ancestors(zoomed);
    for (let next = zoomed.depth; next < this.shown.length; next++) {
      this.shown.push(...this.shown[next].below.filter((box) => width(box) >= 1));
    }
    const deepest = this.shown.at(-1).depth;
    const top = (box) => (this.upwards ? deepest - box.depth : box.depth) * ROW_HEIGHT;
    const canvas = document.createElement("canvas").getContext("2d");
    canvas.font = getComputedStyle(chart).font;
    const letter = canvas.measureText("m").width;

    this.rows.style.height = `${(deepest + 1) * ROW_HEIGHT}px`;
    const cells = d3.select(this.rows).selectAll("div").data(this.shown, (box) => box.index);
    cells.exit().remove();
    cells
      .enter()
      .append("div")
      .attr({ role: "treeitem", id: (box) => this.key(box.index), "aria-level": (box) => box.depth + 1 })
      .attr("aria-label", (box) => `${box.name}, ${this.format(box.weight)}`)
      .style("background-color", (box) => (box.kind ? this.colour(box.kind) : "#dfe3e9"))
      .on({ click: (box) => this.choose(box, box), mousemove: (box) => this.tell(box) });
    cells
      .style({ left: (box) => `${scale(box.x)}px`, width: (box) => `${width(box)}px`, top: (box) => `${top(box)}px` })
      .classed({ match: (box) => box.matches, outer: (box) => box.depth < zoomed.depth })
      .attr("aria-selected", (box) => box === selected)
      .text((box) => this.label(box, Math.floor((width(box) - 7) / letter)));
    chart.setAttribute("aria-activedescendant", this.key(selected.index));
    // Scroll the chart, and not the page, until the selection and a little beyond it show.
    const margin = Math.min(3 * ROW_HEIGHT, chart.clientHeight / 3);
    const lowest = top(selected) + ROW_HEIGHT + margin - chart.clientHeight;
    chart.scrollTop = Math.max(lowest, Math.min(chart.scrollTop, top(selected) - margin));
  }

  // Details go under the chart, and not in a tooltip, so that they cover nothing.
  tell(box) {
    if (box === this.told) return;
    this.told = box;
    this.details.replaceChildren();
    const whole = share(box.weight, this.boxes[0].weight);
    const own = box.below.length && box.own > 0 ? ` (${this.format(box.own)} is its own)` : "";
    addNamed(add(this.details, "p"), box).append(` · ${this.format(box.weight)}, ${whole}${own}`);
    this.describe?.(this.details, box);
  }
}
