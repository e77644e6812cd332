// Drag frame probabilities, and see each pooling function's score and gradient.
// The equations are those of sedlib/pooling.py, and a browser test holds the two equal.
(() => {
  const root = document.getElementById("pooling-widget");
  const { colours, titles } = JSON.parse(root.dataset.look);
  const PRESETS = {
    "Two events": [0.05, 0.1, 0.7, 0.9, 0.8, 0.15, 0.05, 0.1, 0.55, 0.6, 0.2, 0.05],
    "One spike": [0.02, 0.02, 0.02, 0.02, 0.02, 0.95, 0.02, 0.02, 0.02, 0.02, 0.02, 0.02],
    "Faint everywhere": Array(12).fill(0.2),
  };
  const FRAMES = 12, STEP = 30, WIDTH = FRAMES * STEP, PAD = 10;
  const state = { probs: [...PRESETS["Two events"]], weights: Array(FRAMES).fill(0.5), tag: 1 };
  const sum = (values) => values.reduce((a, b) => a + b, 0);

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

  function add(parent, tag, attributes = {}, text = "") {
    const svg = tag === "svg" || parent instanceof SVGElement;
    const node = svg ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
    node.textContent = text;
    return parent.appendChild(set(node, attributes));
  }

  function set(node, attributes) {
    for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
    return node;
  }

  // A row of sliders for state[key]. Returns the function that redraws it.
  function editor(parent, key, title, height, colour) {
    add(parent, "div", {}, title);
    const svg = add(parent, "svg", {
      viewBox: `0 0 ${WIDTH} ${height + 2 * PAD}`, "data-edit": key, role: "group", "aria-label": title,
      style: "width:100%;display:block;touch-action:none;cursor:ns-resize;background:#8881;border-radius:4px",
    });
    const change = (i, value) => {
      state[key][i] = Math.min(0.99, Math.max(0.01, Math.round(100 * value) / 100));
      draw();
    };
    const marks = state[key].map((_, i) => {
      const slider = add(svg, "g", {
        role: "slider", tabindex: 0, "aria-label": `${title}, frame ${i + 1}`,
        "aria-valuemin": 0.01, "aria-valuemax": 0.99, "aria-orientation": "vertical",
      });
      slider.addEventListener("keydown", (event) => {
        const by = { ArrowUp: 0.01, ArrowRight: 0.01, ArrowDown: -0.01, ArrowLeft: -0.01, PageUp: 0.1, PageDown: -0.1, Home: -1, End: 1 }[event.key];
        if (!by) return;
        event.preventDefault();
        event.stopPropagation(); // the theme turns the page on the left and right arrows
        change(i, state[key][i] + by);
      });
      const bar = add(slider, "rect", { x: i * STEP + 5, width: STEP - 10, fill: colour, opacity: 0.35 });
      return { slider, bar, knob: add(slider, "circle", { cx: (i + 0.5) * STEP, r: 6, fill: colour }) };
    });
    const drag = (event) => {
      const at = new DOMPoint(event.clientX, event.clientY).matrixTransform(svg.getScreenCTM().inverse());
      change(Math.min(FRAMES - 1, Math.max(0, Math.floor(at.x / STEP))), 1 - (at.y - PAD) / height);
    };
    svg.addEventListener("pointerdown", (event) => { svg.setPointerCapture(event.pointerId); drag(event); });
    svg.addEventListener("pointermove", (event) => svg.hasPointerCapture(event.pointerId) && drag(event));
    return () => marks.forEach(({ slider, bar, knob }, i) => {
      const value = state[key][i], y = PAD + height * (1 - value);
      set(slider, { "aria-valuenow": value });
      set(bar, { y, height: height * value });
      set(knob, { cy: y });
    });
  }

  // Bars of the push -dL/dz_i under one method, or of -dL/dv_i. Returns the function that redraws them.
  function panel(parent, method, onWeights = false) {
    const box = add(parent, "div", { "data-panel": onWeights ? "weights" : method });
    add(box, "b", {}, onWeights ? "attention weights" : titles[method]);
    const figures = add(box, "small", { style: "display:block;white-space:nowrap;font-size:0.75rem" });
    const svg = add(box, "svg", { viewBox: `0 0 ${WIDTH} 180`, role: "img", style: "width:100%;display:block" });
    const bars = state.probs.map((_, i) => add(svg, "rect", { x: i * STEP + 4, width: STEP - 8, fill: colours[method] }));
    add(svg, "line", { x2: WIDTH, y1: 90, y2: 90, stroke: "currentColor", opacity: 0.5 });
    return () => {
      const { y, rest = 1 - y, slope, byWeight } = pool(method, state.probs, state.weights);
      const urge = state.tag ? 1 / y : -1 / rest; // -dL/dy
      const push = state.probs.map((v, i) => urge * (onWeights ? byWeight[i] : slope[i] * v * (1 - v)));
      const largest = Math.max(...push.map(Math.abs)), unit = 87 / Math.max(largest, 0.02);
      figures.textContent = `y = ${y.toFixed(3)}, top push ${largest.toFixed(3)}`;
      box.dataset.score = y;
      set(svg, { "aria-label": `Push on each frame: ${push.map((v) => v.toFixed(3)).join(", ")}` });
      bars.forEach((bar, i) => set(bar, { y: 90 - unit * Math.max(push[i], 0), height: unit * Math.abs(push[i]), "data-push": push[i] }));
    };
  }

  root.textContent = "";
  root.style.cssText = "font-size:0.9rem;max-width:46rem";
  const grid = (width) => add(root, "div", {
    style: `display:grid;grid-template-columns:repeat(auto-fill,minmax(min(${width},100%),1fr));gap:0.6rem 1.2rem;margin-top:0.6rem`,
  });
  const controls = add(root, "div", { style: "display:flex;flex-wrap:wrap;gap:0.4rem 0.8rem;align-items:center" });
  for (const [tag, text] of [[1, "Positive clip"], [0, "Negative clip"]]) {
    const label = add(controls, "label", { style: "margin:0" });
    const radio = add(label, "input", { type: "radio", name: "pooling-tag" });
    label.append(` ${text}`);
    radio.checked = tag === state.tag;
    radio.addEventListener("change", () => { state.tag = tag; draw(); });
  }
  for (const [name, probs] of Object.entries(PRESETS)) {
    add(controls, "button", { type: "button", style: "color:inherit;background:none;border:1px solid #888;border-radius:4px" }, name)
      .addEventListener("click", () => { state.probs = [...probs]; draw(); });
  }
  const editors = grid("18rem"), panels = grid("9rem");
  const parts = [
    editor(add(editors, "div"), "probs", "Frame probabilities, 0 to 1", 110, "currentColor"),
    editor(add(editors, "div"), "weights", "Attention weights", 110, colours.attention),
    ...["max", "noisy_or", "average", "linear", "exponential", "attention"].map((method) => panel(panels, method)),
    panel(panels, "attention", true),
  ];
  function draw() { parts.forEach((part) => part()); }
  draw();
})();
