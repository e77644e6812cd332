// Drag two classes' frame probabilities, and see their boundaries and the CTL trellis.
// The equations are those of sedlib/ctl.py, and a browser test holds the two equal.
const root = document.getElementById("ctl-widget");
const colour = JSON.parse(root.dataset.look).colours.ctl;
const NAMES = ["<car>", "</car>", "<dog>", "</dog>"], FLOOR = 1e-7;
const LABELS = [[0, 2, 3, 1], [0, 1, 2, 3], [0, 1]];
const run = (first, end, level) => Array.from({ length: FRAMES }, (_, i) => (i >= first && i < end ? level : 0));
const PRESETS = {
  "Soft edges": [[0, 0.4, 0.9, 0.9, 0.9, 0.9, 0.9, 0.9, 0.9, 0.9, 0.3, 0], [0, 0, 0, 0, 0.3, 0.9, 0.9, 0.5, 0, 0, 0, 0]],
  "Long events": [run(1, 11, 0.9), run(3, 9, 0.9)],
  "Short events": [run(4, 7, 0.9), run(5, 6, 0.9)],
  "Same onset": [run(2, 10, 0.9), run(2, 6, 0.9)],
};
const state = { label: LABELS[0], rule: "delta", most: 1 };
const load = (name) => { [state.car, state.dog] = PRESETS[name].map((probs) => [...probs]); };
load("Soft edges");

// z[t][boundary], for the FRAMES + 1 edges (Eq. 4.1 or 4.9).
function boundaries() {
  const rise = (a, b) => Math.min(1 - FLOOR, Math.max(FLOOR, state.rule === "delta" ? b - a : (1 - a) * b));
  return Array.from({ length: FRAMES + 1 }, (_, t) => [state.car, state.dog].flatMap((y) => {
    const before = y[t - 1] ?? 0, after = y[t] ?? 0;
    return [rise(before, after), rise(after, before)];
  }));
}

// Every move of the trellis, with the share of the label's probability that passes along it (Eqs. 4.2-4.8).
function trellis(z) {
  const { label, most } = state, moves = [];
  z.forEach((edge, t) => {
    for (let from = 0; from <= label.length; from++) {
      let p = edge.reduce((product, v) => product * (1 - v), 1);
      for (let to = from; to <= Math.min(label.length, from + most); to++) {
        moves.push({ t, from, to, p });
        p *= edge[label[to]] / (1 - edge[label[to]]);
      }
    }
  });
  const table = () => Array.from({ length: z.length + 1 }, () => Array(label.length + 1).fill(0));
  const alpha = table(), beta = table();
  alpha[0][0] = beta[z.length][label.length] = 1;
  for (const { t, from, to, p } of moves) alpha[t + 1][to] += alpha[t][from] * p;
  for (const { t, from, to, p } of [...moves].reverse()) beta[t][from] += p * beta[t + 1][to];
  const total = alpha[z.length][label.length];
  return { alpha, total, moves: moves.map((m) => ({ ...m, share: (alpha[m.t][m.from] * m.p * beta[m.t + 1][m.to]) / total })) };
}

const LEFT = 62, GAP = 22, ROW = 24;
const x = (t) => LEFT + t * GAP; // column t of the trellis is frame t; edge t lies between columns t and t + 1
const text = (svg, at, y, words, anchor) => add(svg, "text", { x: at, y, fill: "currentColor", "font-size": 12, "text-anchor": anchor }, words);

function picture(title, key) {
  const box = add(pictures, "div");
  add(box, "div", {}, title);
  return add(box, "svg", { viewBox: `0 0 ${WIDTH} ${5 * ROW + 18}`, role: "img", "data-picture": key, style: "width:100%;display:block" });
}

function draw() {
  editors.forEach((redraw) => redraw());
  const z = boundaries(), { alpha, total, moves } = trellis(z), bottom = 5 * ROW;
  for (const svg of [bars, paths]) {
    svg.textContent = "";
    for (let t = 1; t <= FRAMES; t++) text(svg, x(t), bottom + 14, t, "middle");
    text(svg, LEFT - 10, bottom + 14, "frame", "end");
  }
  NAMES.forEach((name, token) => {
    const base = (token + 1) * (bottom / 4);
    text(bars, LEFT - 10, base - 8, name, "end");
    add(bars, "line", { x1: LEFT, x2: x(FRAMES + 1), y1: base, y2: base, stroke: "currentColor", opacity: 0.3 });
    z.forEach((edge, t) => add(bars, "rect", {
      x: x(t) + 4, width: GAP - 8, y: base - 27 * edge[token], height: 27 * edge[token], fill: colour, "data-z": edge[token],
    }));
  });
  const y = (i) => bottom - 10 - i * ROW;
  ["start", ...state.label.map((token) => NAMES[token])].forEach((name, i) => text(paths, LEFT - 10, y(i) + 4, name, "end"));
  for (const { t, from, to, share } of moves.filter((move) => move.share > 0.005)) {
    add(paths, "line", { x1: x(t), y1: y(from), x2: x(t + 1), y2: y(to), stroke: colour, "stroke-width": 0.5 + 5 * share });
  }
  alpha.forEach((column, t) => column.forEach((value, i) => add(paths, "circle", {
    cx: x(t), cy: y(i), r: 4.5, fill: "currentColor", "fill-opacity": value, stroke: "currentColor", "stroke-opacity": 0.4,
  })));
  const likely = z.flatMap((edge, t) => NAMES.filter((_, token) => edge[token] >= 0.25).map((name) => `${name} after frame ${t}`));
  set(bars, { "aria-label": `Boundaries with a probability of a quarter or more: ${likely.join(", ") || "none"}` });
  set(paths, { "aria-label": `The trellis, whose paths add up to ${total.toPrecision(3)}` });
  result.textContent = `P(label) = ${total.toPrecision(3)}, loss = ${Math.abs(Math.log(total)).toFixed(2)}`;
  result.dataset.loss = -Math.log(total);
}

const presets = start(root), labels = row(root), rules = row(root), limits = row(root);
for (const name of Object.keys(PRESETS)) button(presets, name, () => load(name));
choice(labels, "label", LABELS.map((label) => [label, label.map((token) => NAMES[token]).join(" ")]));
choice(rules, "rule", [["delta", "Rectified delta"], ["product", "Product rule"]]);
choice(limits, "most", [1, 2, 3].map((most) => [most, `Concurrence ${most}`]));
const pictures = grid(root, "18rem");
const editors = ["car", "dog"].map((key) => editor(add(pictures, "div"), key, `Probability of ${key}`, 80, "currentColor", 0));
const bars = picture("Boundary probabilities", "boundaries"), paths = picture("Trellis: boundaries emitted so far", "trellis");
const result = add(root, "b", { role: "status", style: "display:block;margin-top:0.4rem" });
draw();
