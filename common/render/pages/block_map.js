// The heap's blocks: a row for each megablock, beside a table that is also its legend.
"use strict";

// For each use of a block, the colour of what is live in it, and of the rest.
const USE_COLOURS = [
  ["#ffffff", "#ffffff"], ["#8d949f", "#d5d8de"], ["#c98500", "#f9e3b4"], ["#0067a3", "#bfdcf0"],
  ["#00845f", "#b7e6d7"], ["#c24f00", "#f8d0b5"], ["#b0508a", "#efcfe1"], ["#563ca0", "#d5ccee"],
];

function drawBlockFigures({ block_size, heap_bytes, live_bytes, megablocks, blocks }, uses) {
  const sparse = `${count(megablocks.free)} wholly free, ${count(megablocks.sparse)} mostly free`;
  byId("blocks-summary").textContent =
    `${size(live_bytes)} live in ${size(heap_bytes)} (${share(live_bytes, heap_bytes)}). ` +
    `${plural(megablocks.count, "megablock")}: ${sparse}.`;
  const rows = blocks.map((row) => ({ ...row, bytes: row.count * block_size }));
  function legend(cell, row) {
    const [live, rest] = USE_COLOURS[uses.indexOf(row.use)];
    for (const backgroundColor of row.live_bytes ? [live, rest] : [rest]) {
      Object.assign(add(cell, "span", "", { className: "swatch" }).style, { backgroundColor });
    }
    cell.append(` ${row.use}`);
  }
  const columns = [
    { title: "size", key: "bytes", format: size },
    { title: "share", key: "bytes", format: (bytes) => share(bytes, heap_bytes) },
    { title: "live", key: "live_bytes", format: size },
    { title: "use", key: "use", fill: legend },
  ];
  view.watch(["uses.sort"], () => drawTable(byId("uses"), { columns, rows, empty: "The heap has no blocks." }));
}

// `rows` are {address, uses, live}; the last two have a character for each block, counted from "0".
function drawBlockMap({ uses, step, rows }, blockSize) {
  const canvas = byId("map");
  const across = rows[0]?.uses.length ?? 1;
  const height = Math.max(4, Math.min(20, Math.floor(480 / rows.length)));
  const x = d3.scale.linear().domain([0, across]).range([0, (canvas.width = across * 4)]);
  const y = d3.scale.linear().domain([0, rows.length]).range([0, (canvas.height = rows.length * height)]);
  canvas.style.height = `${canvas.height}px`;
  const blockAt = (row, column) => [rows[row].uses, rows[row].live].map((text) => text.charCodeAt(column) - 48);
  const pen = canvas.getContext("2d");
  for (const row of d3.range(rows.length)) {
    for (const column of d3.range(across)) {
      const [use, tenths] = blockAt(row, column);
      const live = Math.ceil(((height - 1) * tenths) / 10);
      pen.fillStyle = USE_COLOURS[use][1];
      pen.fillRect(x(column), y(row), x(1), height - 1);
      pen.fillStyle = USE_COLOURS[use][0];
      pen.fillRect(x(column), y(row + 1) - 1 - live, x(1), live);
    }
  }
  byId("map-note").textContent =
    `Each row is ${step > 1 ? `one megablock in ${step}` : "a megablock"}, and the dark part of a block is live. ` +
    "Point at a block, or use the arrows.";

  let here = [0, 0];
  function pointAt(row, column) {
    if (!rows[row] || column < 0 || column >= across) return;
    here = [row, column];
    const [use, tenths] = blockAt(row, column);
    const address = (BigInt(rows[row].address) + BigInt(column * blockSize)).toString(16);
    const live = tenths ? `up to ${tenths * 10}% live` : "nothing live";
    byId("map-block").textContent = `0x${address}: ${use ? `${uses[use]}, ${live}` : "block descriptors"}`;
    const place = { display: "block", left: `${(100 * column) / across}%`, top: `${y(row)}px`, height: `${height}px` };
    Object.assign(byId("map-cursor").style, place);
  }
  canvas.onfocus = () => pointAt(...here);
  canvas.onmousemove = ({ offsetX, offsetY }) =>
    pointAt(Math.floor(y.invert(offsetY)), Math.floor((offsetX / canvas.clientWidth) * across));
  canvas.onkeydown = (event) => {
    const move = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key];
    if (!move || event.altKey) return;
    event.preventDefault();
    pointAt(here[0] + move[0], here[1] + move[1]);
  };
}
