// What every page uses. Names come from the inspected program, so they reach the page only as text.
"use strict";

const byId = (id) => document.getElementById(id);
const count = (number) => Math.round(number).toLocaleString("en");
const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

function share(part, whole) {
  const percent = whole ? (100 * part) / whole : 0;
  return percent > 0 && percent < 0.05 ? "<0.1%" : `${percent.toFixed(1)}%`;
}

function size(bytes) {
  const power = Math.min(Math.floor((String(Math.round(bytes)).length - 1) / 3), 4);
  return `${(bytes / 1000 ** power).toFixed(power ? 1 : 0)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

function add(parent, tag, text = "", properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text }, properties));
}

function addNamed(parent, { name, location }) {
  add(parent, "span", name, { className: "name" });
  if (location) parent.append(" "), add(parent, "span", location, { className: "location" });
  return parent;
}

const mentions = ({ name, location }, text) => `${name} ${location ?? ""}`.toLowerCase().includes(text.toLowerCase());

// All that the reader chooses is kept in the address, and the page is drawn from that alone.
// So Back, Forward and Reload restore a view and its controls together.
const view = {
  painters: [],
  values: new URLSearchParams(),

  get(key, otherwise = "") {
    return this.values.get(key) ?? otherwise;
  },

  // Changes that name the same `run` one after another, as letters typed do, make one step of history.
  set(changes, run = null) {
    const before = String(this.values);
    for (const [key, value] of Object.entries(changes)) {
      if (value === "" || value === null) this.values.delete(key);
      else this.values.set(key, value);
    }
    if (String(this.values) === before) return;
    const focus = document.activeElement.id;
    if (run && history.state?.run === run) {
      history.replaceState({ run, focus }, "", `#${this.values}`);
    } else {
      history.replaceState({ focus }, "");
      history.pushState({ run, focus }, "", `#${this.values}`);
    }
    this.paint(focus);
  },

  // Calls `paint` at the start, and whenever one of the keys changes.
  watch(keys, paint) {
    this.painters.push({ keys, paint, seen: null });
  },

  bind(control, key, otherwise = "") {
    control.oninput = () => this.set({ [key]: control.value }, control.type === "search" ? key : null);
    this.watch([key], () => {
      if (control.value !== this.get(key, otherwise)) control.value = this.get(key, otherwise);
    });
  },

  paint(focus) {
    for (const painter of this.painters) {
      const now = JSON.stringify(painter.keys.map((key) => this.get(key)));
      if (now !== painter.seen) painter.paint();
      painter.seen = now;
    }
    // Painting replaces elements; their ids stay.
    if (focus) byId(focus)?.focus({ preventScroll: true });
  },

  start() {
    document.querySelector("h1").textContent = document.title;
    window.onpopstate = () => {
      this.values = new URLSearchParams(location.hash.slice(1));
      this.paint(history.state?.focus);
    };
    window.onpopstate();
  },
};
