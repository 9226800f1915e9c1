// Draws the report from `heap`. Names come from the target: they reach the page only as text.
"use strict";

const byId = (id) => document.getElementById(id);
const count = (number) => number.toLocaleString("en");
// The buttons are listed, since the default set has one that uploads the chart.
const plotOptions = { responsive: true, displaylogo: false, modeBarButtons: [["toImage"]] };

function size(bytes) {
  const power = Math.min(Math.floor((String(bytes).length - 1) / 3), 4);
  return `${(bytes / 1000 ** power).toFixed(power ? 1 : 0)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

function add(parent, tag, text = "") {
  const child = parent.appendChild(document.createElement(tag));
  child.textContent = text;
  return child;
}

// Plotly reads a little HTML in its labels.
const plain = (text) => text.replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`);

// A column is its heading, its key in a row and, for a number, how to print it.
function drawTable(table, columns, rows, sortKey = columns[0][1], descending = true) {
  table.replaceChildren();
  const headings = table.createTHead().insertRow();
  for (const [title, key, format] of columns) {
    const cell = add(headings, "th");
    cell.className = format ? "number" : "";
    if (key === sortKey) cell.setAttribute("aria-sort", descending ? "descending" : "ascending");
    add(cell, "button", title).onclick = () =>
      drawTable(table, columns, rows, key, key === sortKey ? !descending : Boolean(format));
  }
  const compare = (a, b) => (typeof a === "number" ? a - b : (a ?? "").localeCompare(b ?? ""));
  const body = table.createTBody();
  for (const row of [...rows].sort((a, b) => compare(a[sortKey], b[sortKey]) * (descending ? -1 : 1))) {
    const line = add(body, "tr");
    for (const [, key, format] of columns) {
      add(line, "td", format ? format(row[key]) : (row[key] ?? "")).className = format ? "number" : "";
    }
  }
}

function drawSummary() {
  const { total_count, total_bytes, skipped, caveats } = heap.censuses[0];
  document.title = byId("title").textContent = `Heap of ${heap.program}`;
  byId("summary").textContent = `${count(total_count)} live objects, ${size(total_bytes)}; GHC ${heap.ghc}`;
  const notes = skipped ? [`${count(skipped)} damaged pointers were skipped`, ...caveats] : caveats;
  byId("notes").textContent = notes.join("; ");
}

function drawRetained() {
  const trace = { ids: [], parents: [], labels: [], values: [], text: [], hovertext: [] };
  function place(entry, parent) {
    const id = `entry${trace.ids.length}`;
    const objects = entry.count > 1 ? `${count(entry.count)} objects; the largest is at ` : "";
    const lines = [entry.name, entry.location, size(entry.retained_bytes), entry.address && objects + entry.address];
    trace.ids.push(id);
    trace.parents.push(parent);
    trace.labels.push(`${plain(entry.name)}  ${size(entry.retained_bytes)}`);
    trace.values.push(entry.retained_bytes);
    trace.text.push(plain(entry.location ?? ""));
    trace.hovertext.push(lines.filter(Boolean).map(plain).join("<br>"));
    for (const child of entry.children) place(child, id);
  }
  const { total_bytes, roots } = heap.dominators;
  place({ name: "live heap", retained_bytes: total_bytes, children: roots }, "");
  const style = { type: "treemap", branchvalues: "total", hoverinfo: "text", maxdepth: 8, root: { color: "#eef1f5" } };
  const treemapcolorway = ["#8fbfe0", "#f6c177", "#9bd3ae", "#f0a6a0", "#c3b1e1", "#e3d27f", "#8fd3d6", "#e0b3cf"];
  const layout = { height: 520, margin: { t: 28, l: 0, r: 0, b: 0 }, treemapcolorway };
  Plotly.newPlot("retained", [{ ...trace, ...style, textfont: { color: "#1d232b" } }], layout, plotOptions);
}

function drawCensus() {
  const { rows, by } = heap.censuses[byId("grouping").selectedIndex];
  const wanted = byId("filter").value.toLowerCase();
  const columns = [["size", "bytes", size], ["objects", "count", count], [by, "name"]];
  if (rows.some((row) => row.location)) columns.push(["location", "location"]);
  const matches = (row) => `${row.name} ${row.location ?? ""}`.toLowerCase().includes(wanted);
  drawTable(byId("census"), columns, rows.filter(matches));
}

function drawMap() {
  const { categories, step, addresses, uses, live_percent } = heap.map;
  const colours = ["255,255,255", "150,155,165", "230,159,0", "0,114,178", "0,158,115", "213,94,0", "204,121,167", "86,60,160"];
  const sample = step > 1 ? `one megablock in ${step}` : "a megablock";
  byId("map-summary").textContent =
    `${size(heap.fragmentation.heap_bytes)} in all. Each row is ${sample}; the darker a block, the more of it is live. ` +
    "Drag to zoom in, and double-click to zoom out.";
  for (const { use, count: blocks } of heap.fragmentation.blocks) {
    const entry = add(byId("legend"), "span", `${use}: ${size(blocks * heap.fragmentation.block_size)}`);
    entry.style.borderColor = `rgb(${colours[categories.indexOf(use)]})`;
  }
  // One colour scale, with a band for each use that darkens from empty to full.
  const colorscale = colours.flatMap((colour, use) => [
    [use / colours.length, `rgba(${colour},0.3)`],
    [(use + 1) / colours.length, `rgba(${colour},1)`],
  ]);
  const cells = (describe) => uses.map((row, y) => row.map((use, x) => describe(use, live_percent[y][x])));
  const trace = {
    type: "heatmap", colorscale, zmin: 0, zmax: colours.length, showscale: false, hoverinfo: "x+y+text", y: addresses,
    z: cells((use, live) => use + 0.02 + live * 0.0096),
    text: cells((use, live) => (use ? `${categories[use]}, ${live}% live` : "descriptors")),
  };
  const layout = {
    height: Math.min(60 + 14 * addresses.length, 640),
    margin: { t: 28, l: 120, r: 0, b: 40 },
    xaxis: { title: { text: "block" }, showgrid: false, zeroline: false },
    yaxis: { type: "category", autorange: "reversed", nticks: 16, showgrid: false },
  };
  Plotly.newPlot("map", [trace], layout, plotOptions);
}

drawSummary();
drawRetained();
for (const { by } of heap.censuses) add(byId("grouping"), "option", by);
byId("grouping").onchange = byId("filter").oninput = drawCensus;
drawCensus();
drawMap();
drawTable(
  byId("pinned"),
  [["blocks", "blocks", count], ["objects", "count", count], ["each", "object_bytes", size], ["example", "address"],
    ["held by", "name"], ["location", "location"]],
  heap.fragmentation.pinned.groups,
);
drawTable(
  byId("duplicates"),
  [["wasted", "wasted_bytes", size], ["copies", "copies", count], ["length", "length", count], ["kind", "kind"],
    ["example", "address"], ...(heap.duplicates.rows.some((row) => row.value) ? [["value", "value"]] : [])],
  heap.duplicates.rows,
);
