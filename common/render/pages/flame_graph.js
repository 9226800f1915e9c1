"use strict";

const units = {
  samples: (weight) => plural(weight, "sample"),
  bytes: size,
  seconds: (weight) => (weight < 1 ? `${(weight * 1000).toFixed(1)} ms` : `${weight.toFixed(2)} s`),
};

const LEAST_INVERTED = 1e-4; // of the whole; lighter stacks could not be seen, and there may be very many
const format = units[data.unit];

// The same stacks from their leaves, so that what lies under a function is its callers.
function inverted([root, ...boxes]) {
  const result = [{ parent: -1, weight: root.weight, name: root.name }];
  const numbers = new Map();
  for (const leaf of boxes.filter((box) => box.own > root.weight * LEAST_INVERTED)) {
    for (let box = leaf, parent = 0; box.above; box = box.above) {
      const key = `${parent} ${box.name}`;
      if (!numbers.has(key)) {
        numbers.set(key, result.push({ parent, weight: 0, name: box.name, location: box.location, kind: box.kind }) - 1);
      }
      parent = numbers.get(key);
      result[parent].weight += leaf.own;
    }
  }
  return result;
}

function listCallers(element, { name }) {
  const places = data.boxes.filter((box) => box.name === name && box.above?.above);
  const callers = Map.groupBy(places, (box) => box.above.name);
  const sum = (boxes) => boxes.reduce((total, box) => total + box.weight, 0);
  const ranked = [...callers].sort((a, b) => sum(b[1]) - sum(a[1]));
  const words = ranked.slice(0, 5).map(([caller, boxes]) => `${caller} ${share(sum(boxes), sum(places))}`);
  if (ranked.length > words.length) words.push(`${count(ranked.length - words.length)} more`);
  if (words.length) add(element, "p", `Everywhere, ${format(sum(places))}. Called by ${words.join(", ")}.`);
}

for (const note of data.notes) add(byId("notes"), "p", note);
const calls = new Icicle(byId("flames"), data.boxes, { title: "Flame graph", format, upwards: true, describe: listCallers });
new Icicle(byId("callers"), inverted(data.boxes), { title: "Callers", format, kinds: calls.kinds });
view.bind(byId("view"), "view", "flames");
view.watch(["view"], () => {
  byId("callers").hidden = view.get("view") !== "callers";
  byId("flames").hidden = !byId("callers").hidden;
});
view.start();
