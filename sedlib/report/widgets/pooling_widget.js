// Drag frame probabilities, and see each pooling function's score and gradient.
// The equations are those of sedlib/pooling.py, and a browser test holds the two equal.
const root = document.getElementById("pooling-widget");
const { colours, titles } = JSON.parse(root.dataset.look);
const PRESETS = {
  "Two events": [0.05, 0.1, 0.7, 0.9, 0.8, 0.15, 0.05, 0.1, 0.55, 0.6, 0.2, 0.05],
  "One spike": [0.02, 0.02, 0.02, 0.02, 0.02, 0.95, 0.02, 0.02, 0.02, 0.02, 0.02, 0.02],
  "Faint everywhere": Array(12).fill(0.2),
};
const state = { probs: [...PRESETS["Two events"]], weights: Array(FRAMES).fill(0.5), tag: 1 };

// The clip's probability y, and slope[i] = dy/dy_i.
function pool(method, p, attention) {
  if (method === "max") {
    const y = Math.max(...p);
    return { y, slope: p.map((_, i) => +(i === p.indexOf(y))) };
  }
  if (method === "noisy_or") {
    const silent = p.reduce((product, v) => product * (1 - v), 1);
    return { y: 1 - silent, rest: silent, slope: p.map((v) => silent / (1 - v)) };
  }
  const w = { average: p.map(() => 1), linear: p, exponential: p.map(Math.exp), attention }[method];
  const total = sum(w), y = sum(p.map((v, i) => v * w[i])) / total;
  const top = (v, i) => (method === "linear" ? 2 * v - y : method === "exponential" ? (1 - y + v) * w[i] : w[i]);
  return { y, slope: p.map((v, i) => top(v, i) / total), byWeight: p.map((v, i) => (w[i] * (v - y)) / total) };
}

// Bars of the push -dL/dz_i under one method, or of -dL/dv_i. Returns the function that redraws them.
function panel(parent, method, pooled, title = titles[method], onWeights = false) {
  const box = add(parent, "div", { "data-panel": onWeights ? "weights" : method });
  add(box, "b", {}, title);
  const figures = add(box, "small", { style: "display:block;white-space:nowrap;font-size:0.75rem" });
  const svg = add(box, "svg", { viewBox: `0 0 ${WIDTH} 180`, role: "img", style: "width:100%;display:block" });
  const bars = state.probs.map((_, i) => add(svg, "rect", { x: i * STEP + 4, width: STEP - 8, fill: colours[method] }));
  add(svg, "line", { x2: WIDTH, y1: 90, y2: 90, stroke: "currentColor", opacity: 0.5 });
  return () => {
    const { y, rest = 1 - y, slope, byWeight } = pooled(state.probs);
    const urge = state.tag ? 1 / y : -1 / rest; // -dL/dy
    const push = state.probs.map((v, i) => urge * (onWeights ? byWeight[i] : slope[i] * v * (1 - v)));
    const largest = Math.max(...push.map(Math.abs)), unit = 87 / Math.max(largest, 0.02);
    figures.textContent = `y = ${y.toFixed(3)}, top push ${largest.toFixed(3)}`;
    box.dataset.score = y;
    set(svg, { "aria-label": `Push on each frame: ${push.map((v) => v.toFixed(3)).join(", ")}` });
    bars.forEach((bar, i) => set(bar, { y: 90 - unit * Math.max(push[i], 0), height: unit * Math.abs(push[i]), "data-push": push[i] }));
  };
}

const controls = start(root);
choice(controls, "tag", [[1, "Positive clip"], [0, "Negative clip"]]);
for (const [name, probs] of Object.entries(PRESETS)) button(controls, name, () => { state.probs = [...probs]; });
const editors = grid(root, "18rem"), panels = grid(root, "9rem");
const fixed = (method) => (p) => pool(method, p, state.weights);
const parts = [
  editor(add(editors, "div"), "probs", "Frame probabilities, 0 to 1", 110, "currentColor", 0.01),
  editor(add(editors, "div"), "weights", "Attention weights", 110, colours.attention, 0.01),
  ...["max", "noisy_or", "average", "linear", "exponential", "attention"].map((method) => panel(panels, method, fixed(method))),
  panel(panels, "attention", fixed("attention"), "attention weights", true),
];
function draw() { parts.forEach((part) => part()); }
draw();
