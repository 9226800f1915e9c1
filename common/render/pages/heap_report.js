"use strict";

const FOR_SITES = "For source lines, build with -finfo-table-map -fdistinct-constructor-tables.";
const total = data.total_bytes;
const bytesColumns = (title, key) => [
  { title, key, format: size },
  { title: "share", key, format: (bytes) => share(bytes, total) },
];

// A line is pairs of text and style, worded as the commands word it.
function addLine(parent, tag, line) {
  const element = add(parent, tag);
  for (const [text, className] of line) add(element, "span", text, { className });
  return element;
}

function addPath(parent, path) {
  addLine(parent, "p", path.root);
  const steps = add(parent, "ol", "", { className: "path" });
  for (const step of path.steps) addLine(steps, "li", step);
}

// A button that leads to another view, and hands the keyboard to it.
function addLink(parent, id, text, changes, focus) {
  const button = add(parent, "button", text, { id, className: "link" });
  button.onclick = () => {
    view.set(changes);
    byId(focus).focus();
  };
  return button;
}

function drawHeader() {
  byId("summary").textContent = [data.when, `GHC ${data.ghc}`, `${size(total)} live in ${plural(data.total_count, "object")}`]
    .filter(Boolean)
    .join(" · ");
  for (const note of data.notes) add(byId("notes"), "p", note, { className: "problem" });
  const sections = [...document.querySelectorAll("section")];
  for (const { id, ariaLabel } of sections) {
    add(document.querySelector("nav"), "button", ariaLabel, { id: `to-${id}` }).onclick = () => view.set({ view: id });
  }
  view.watch(["view"], () => {
    const shown = sections.find((section) => section.id === view.get("view")) ?? sections[0];
    for (const section of sections) {
      section.hidden = section !== shown;
      byId(`to-${section.id}`).ariaCurrent = section === shown ? "page" : null;
    }
  });
}

function drawSuspects() {
  const parent = byId("suspects");
  const whole = d3.sum(data.memory, (part) => part.bytes);
  const colour = d3.scale.ordinal().range(["#0067a3", "#e3d27f", "#f6c177", "#f0a6a0", "#d5d8de", "#c9b8e6"]);
  add(parent, "p", `The process has about ${size(whole)}.`);
  const bar = add(parent, "div", "", { className: "bar" });
  const legend = add(parent, "p", "", { className: "legend" });
  for (const { name, bytes } of data.memory) {
    Object.assign(add(bar, "span").style, { flexGrow: bytes, backgroundColor: colour(name) });
    add(legend, "span", `${size(bytes)} ${name}`).style.borderColor = colour(name);
  }
  data.suspects.forEach((suspect, number) => drawSuspect(add(parent, "article"), suspect, number + 1));

  const notes = [];
  if (!data.suspects.length) add(parent, "h2", "No suspects"), notes.push("Nothing piles up much. The other views show what is live.");
  else notes.push("Large is not always leaking: given an earlier core, the command heap leaks ranks by growth.");
  if (data.suspect_count > data.suspects.length) notes.push(`This page has only the largest ${data.suspects.length} of ${data.suspect_count} suspects.`);
  if (!data.has_sites) notes.push(FOR_SITES);
  for (const note of notes) add(parent, "p", note, { className: "note" });
}

function drawSuspect(card, suspect, number) {
  add(card, "h2", `${size(suspect.bytes)}: ${suspect.description}`);
  const facts = add(card, "dl");
  function fact(title, entries, fill = addNamed) {
    if (entries.length) add(facts, "dt", title);
    for (const entry of entries) fill(add(facts, "dd"), entry);
  }
  fact("Of", suspect.contents, (line, row) => {
    line.append(`${size(row.bytes)} in ${count(row.count)} `);
    const place = data.censuses.constructor.rows.findIndex(({ name }) => name === row.name);
    const id = `constructor.${place}`;
    const changes = { view: "census", by: null, filter: null, row: id };
    addNamed(place < 0 ? line : addLink(line, `suspect.${number}.${id}`, "", changes, id), row);
  });
  fact("Made at", suspect.sites);
  fact("In", suspect.code ? [suspect.code] : []);
  for (const path of suspect.paths) addPath(card, path);
  addLine(card, "p", suspect.cure).className = "cure";
  if (!suspect.box) return;
  const changes = { view: "retained", "retained.at": suspect.box, "retained.zoom": null, "retained.find": null };
  addLink(card, `suspect.${number}`, "Show what it retains", changes, "retained.chart");
}

function drawRetained() {
  function describe(details, box) {
    if (box.address) {
      const which = box.count > 1 ? `${count(box.count)} objects, of which the largest is at` : "At";
      add(details, "p", `${which} ${box.address}${box.note ? `; ${box.note}` : ""}`, { className: "note" });
    }
    const sites = box.sites?.flatMap(([location, part]) => [[" ", ""], [location, "location"], [` (${share(part, 1)})`, ""]]);
    if (sites?.length) addLine(details, "p", [["Made at", ""], ...sites]);
    while (box && !box.root) box = box.above;
    if (box) addLine(details, "p", box.root);
  }
  new Icicle(byId("retained"), data.boxes, { title: "Retained sizes", format: size, first: data.first_box, describe });
}

function drawCensus() {
  const census = data.censuses[view.get("by")] ?? data.censuses.constructor;
  const by = Object.keys(data.censuses).find((name) => data.censuses[name] === census);
  const numbers = new Map(census.rows.map((row, number) => [row, String(number)]));
  const isOpen = (row) => view.get("row") === `${by}.${numbers.get(row)}`;

  function opener(cell, row) {
    const id = `${by}.${numbers.get(row)}`;
    const button = addNamed(add(cell, "button", "", { id, className: "opener", ariaExpanded: isOpen(row) }), row);
    button.onclick = () => view.set({ row: isOpen(row) ? null : id });
  }

  function after(body, row) {
    if (!isOpen(row)) return;
    const cell = add(add(body, "tr", "", { className: "opened" }), "td", "", { colSpan: 4 });
    for (const path of data.holders[row.holders] ?? []) addPath(cell, path);
    if (!(row.holders in data.holders)) {
      add(cell, "p", "This page has the holders of the largest rows only; the command heap retainers finds any.", { className: "note" });
    }
    if (by !== "site") drawSites(cell, row);
  }

  const columns = [...bytesColumns("size", "bytes"), { title: "objects", key: "count", format: count }, { title: by, key: "name", fill: opener }];
  const keep = (row) => mentions(row, view.get("filter"));
  drawTable(byId("rows"), { columns, rows: census.rows, total: census.row_count, empty: "Nothing is live.", keep, after });
}

function drawSites(parent, row) {
  const sites = row.sites.map((number) => ({ number, ...data.censuses.site.rows[number] }));
  if (!sites.some((site) => site.location)) {
    const advice = data.has_sites ? "No site is recorded for these." : FOR_SITES;
    add(parent, "p", advice, { className: "note" });
    if (sites.length < 2) return;
  }
  add(parent, "p", "Allocated at", { className: "heading" });
  const list = add(parent, "ul", "", { className: "sites" });
  for (const site of sites) {
    const entry = add(list, "li", `${size(site.bytes)} (${share(site.bytes, row.bytes)}) `);
    const id = `site.${site.number}`;
    addNamed(addLink(entry, `to-${id}`, "", { by: "site", row: id, filter: null }, id), site);
  }
  const rest = row.bytes - d3.sum(sites, (site) => site.bytes);
  if (rest > 0) add(list, "li", `${size(rest)} (${share(rest, row.bytes)}) at smaller sites`, { className: "note" });
}

function drawPinned() {
  const { groups, sparse } = data.fragmentation.pinned;
  const columns = [
    { title: "blocks", key: "blocks", format: count },
    { title: "share", key: "blocks", format: (blocks) => share(blocks, sparse) },
    { title: "objects", key: "count", format: count },
    { title: "each", key: "object_bytes", format: size },
    { title: "held by", key: "name", fill: addNamed },
  ];
  drawTable(byId("pinned"), { columns, rows: groups, limit: data.table_rows, empty: "There are none." });
}

function drawDuplicates() {
  const rows = data.duplicates;
  const columns = [
    ...bytesColumns("wasted", "wasted_bytes"),
    { title: "copies", key: "copies", format: count },
    { title: "length", key: "length", format: count },
    { title: "kind", key: "kind" },
    rows.some((row) => row.value) ? { title: "value", key: "value" } : { title: "example", key: "address" },
  ];
  drawTable(byId("copies"), { columns, rows, limit: data.table_rows, empty: "There are none." });
}

Object.setPrototypeOf(data.censuses, null);
drawHeader();
drawSuspects();
drawRetained();
for (const by of Object.keys(data.censuses)) add(byId("by"), "option", by);
view.bind(byId("by"), "by", "constructor");
view.bind(byId("filter"), "filter");
view.watch(["by", "filter", "row", "rows.sort"], drawCensus);
drawBlockFigures(data.fragmentation, data.map.uses);
drawBlockMap(data.map, data.fragmentation.block_size);
view.watch(["pinned.sort"], drawPinned);
view.watch(["copies.sort"], drawDuplicates);
view.start();
