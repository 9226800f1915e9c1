"use strict";

const units = {
  samples: (weight) => plural(weight, "sample"),
  bytes: size,
  seconds: (weight) => (weight < 1 ? `${(weight * 1000).toFixed(1)} ms` : `${weight.toFixed(2)} s`),
};

for (const note of data.notes) add(byId("notes"), "p", note);
new Icicle(byId("flames"), data.boxes, { title: "Flame graph", format: units[data.unit], upwards: true });
view.start();
