// A table that the reader can sort, and that says when it is cut or empty.
"use strict";

// A column is {title, key}, with `format(value, row)` if it holds numbers, or `fill(cell, row)`.
// `rows` are the first of `total`, or else one more than `limit` if there are more. `keep(row)` filters them,
// and `after(body, row)` may add to one.
function drawTable(parent, { columns, rows, total = rows.length, limit = rows.length, empty, keep = () => true, after }) {
  parent.replaceChildren();
  if (!rows.length) return add(parent, "p", empty, { className: "note" });

  const isCut = total > limit;
  const whole = total > rows.length ? ` of ${count(total)}` : "";
  rows = rows.slice(0, limit);
  const setting = `${parent.id}.sort`;
  const chosen = view.get(setting).replace("-", "");
  const sorted = columns.find((column) => column.title === chosen) ?? columns[0];
  const descending = sorted.title === chosen ? view.get(setting).startsWith("-") : true;
  const table = add(parent, "table");
  const headings = table.createTHead().insertRow();
  for (const column of columns) {
    const cell = add(headings, "th", "", { className: column.format ? "number" : "", scope: "col" });
    if (column === sorted) cell.ariaSort = descending ? "descending" : "ascending";
    const next = `${(column === sorted ? !descending : column.format) ? "-" : ""}${column.title}`;
    add(cell, "button", column.title, { id: `${setting}.${column.title}` }).onclick = () => view.set({ [setting]: next });
  }

  const compare = (a, b) => (sorted.format ? a - b : (a ?? "").localeCompare(b ?? ""));
  const shown = rows.filter(keep).sort((a, b) => compare(a[sorted.key], b[sorted.key]) * (descending ? -1 : 1));
  const body = table.createTBody();
  for (const row of shown) {
    const line = add(body, "tr");
    for (const { key, format, fill } of columns) {
      const cell = add(line, "td", "", { className: format ? "number" : "" });
      if (fill) fill(cell, row);
      else cell.textContent = format ? format(row[key], row) : (row[key] ?? "");
    }
    after?.(body, row);
  }

  const notes = [];
  if (shown.length < rows.length) notes.push(shown.length ? `${count(shown.length)} of ${plural(rows.length, "row")} match.` : "No row matches.");
  if (isCut) notes.push(`This page has only the largest ${count(limit)}${whole} rows.`);
  if (notes.length) parent.prepend(add(parent, "p", notes.join(" "), { className: "note", role: "status" }));
}
