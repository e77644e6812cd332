// More panels for the pooling widget, which comes first: those of sedlib/learned_pooling.py.
Object.assign(state, { alpha: 0, beta: 0.5, sigma: 1, width: 3, rises: Array(FRAMES).fill(0.5) });
state.rises[0] = 0.01;

// A weighted average whose weights are a function of the probabilities: weigh(p) is [w, dw/dp].
function weighted(p, weigh) {
  const w = p.map(weigh), total = sum(w.map(([v]) => v)), y = sum(p.map((v, i) => v * w[i][0])) / total;
  return { y, slope: p.map((v, i) => (w[i][0] + w[i][1] * (v - y)) / total) };
}

function family(v) {
  const w = v ** state.beta * Math.exp(state.alpha * v);
  return [w, w * (state.beta / v + state.alpha)];
}

function monotonic(v) {
  const pieces = FRAMES - 1, piece = Math.floor(pieces * v), rise = state.rises[piece + 1];
  return [sum(state.rises.slice(0, piece + 1)) + rise * (pieces * v - piece), pieces * rise];
}

// Row i holds the share of each frame in smoothed frame i.
function shares(kernel) {
  const rows = state.probs.map((_, i) => state.probs.map((_, j) => kernel(Math.abs(i - j))));
  return rows.map((row) => row.map((v) => v / sum(row)));
}
const dot = (a, b) => sum(a.map((v, i) => v * b[i]));

function maxOfMeans(p) {
  const rows = shares((d) => +(2 * d < state.width)), means = rows.map((row) => dot(row, p));
  return { y: Math.max(...means), slope: rows[means.indexOf(Math.max(...means))] };
}

function smoothed(p, method) {
  const rows = shares((d) => (d <= Math.ceil(4 * state.sigma)) * Math.exp(-0.5 * (d / state.sigma) ** 2));
  const z = p.map((v) => Math.log(v / (1 - v))), q = rows.map((row) => 1 / (1 + Math.exp(-dot(row, z))));
  const { y, slope } = method(q), byLogit = slope.map((v, i) => v * q[i] * (1 - q[i]));
  return { y, slope: p.map((v, j) => dot(rows.map((row) => row[j]), byLogit) / (v * (1 - v))) };
}

function range(parent, key, text, min, max, step) {
  const label = add(parent, "label", { style: "margin:0;white-space:nowrap" }, `${text} `);
  const input = add(label, "input", { type: "range", min, max, step, value: state[key], "data-set": key, style: "width:6rem;vertical-align:middle" });
  const shown = add(label, "span", { style: "display:inline-block;width:2.2rem" });
  input.addEventListener("input", () => { state[key] = +input.value; draw(); });
  return () => { shown.textContent = ` ${state[key]}`; };
}

const settings = row(root), more = grid(root, "9rem");
parts.push(
  range(settings, "alpha", "α", 0, 10, 0.5),
  range(settings, "beta", "β", 0, 4, 0.25),
  range(settings, "sigma", "σ", 0.25, 3, 0.25),
  range(settings, "width", "Window", 1, 11, 2),
  editor(add(editors, "div"), "rises", "Monotonic w: w(0), then its rises", 110, colours.monotonic, 0.01),
  panel(more, "family", (p) => weighted(p, family)),
  panel(more, "monotonic", (p) => weighted(p, monotonic)),
  panel(more, "means", maxOfMeans, "max of means"),
  panel(more, "gaussian", (p) => smoothed(p, (q) => weighted(q, family)), "Gaussian, family"),
  panel(more, "smoothed", (p) => smoothed(p, (q) => pool("max", q)), "Gaussian, max"),
);
draw();
