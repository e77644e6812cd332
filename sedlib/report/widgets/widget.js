// The controls that the widgets share. Each widget follows this file, and defines `root`, `state` and `draw`.
const FRAMES = 12, STEP = 30, WIDTH = FRAMES * STEP, PAD = 10;
const sum = (values) => values.reduce((a, b) => a + b, 0);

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

// A row of sliders for state[key], which stay `margin` away from 0 and 1. Returns the function that redraws it.
function editor(parent, key, title, height, colour, margin) {
  add(parent, "div", {}, title);
  const svg = add(parent, "svg", {
    viewBox: `0 0 ${WIDTH} ${height + 2 * PAD}`, "data-edit": key, role: "group", "aria-label": title,
    style: "width:100%;display:block;touch-action:none;cursor:ns-resize;background:#8881;border-radius:4px",
  });
  const change = (i, value) => {
    state[key][i] = Math.min(1 - margin, Math.max(margin, Math.round(100 * value) / 100));
    draw();
  };
  const marks = state[key].map((_, i) => {
    const slider = add(svg, "g", {
      role: "slider", tabindex: 0, "aria-label": `${title}, frame ${i + 1}`,
      "aria-valuemin": margin, "aria-valuemax": 1 - margin, "aria-orientation": "vertical",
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

// Empties the widget, and returns a row for its controls.
function start(parent) {
  parent.textContent = "";
  parent.style.cssText = "font-size:0.9rem;max-width:46rem";
  return row(parent);
}

function row(parent) {
  return add(parent, "div", { style: "display:flex;flex-wrap:wrap;gap:0.4rem 0.8rem;align-items:center;margin-top:0.3rem" });
}

function grid(parent, width) {
  return add(parent, "div", {
    style: `display:grid;grid-template-columns:repeat(auto-fill,minmax(min(${width},100%),1fr));gap:0.6rem 1.2rem;margin-top:0.6rem`,
  });
}

// Radio buttons that set state[key], from pairs of a value and its text.
function choice(parent, key, options) {
  for (const [value, text] of options) {
    const label = add(parent, "label", { style: "margin:0" });
    const radio = add(label, "input", { type: "radio", name: `${root.id}-${key}` });
    label.append(` ${text}`);
    radio.checked = value === state[key];
    radio.addEventListener("change", () => { state[key] = value; draw(); });
  }
}

function button(parent, text, action) {
  add(parent, "button", { type: "button", style: "color:inherit;background:none;border:1px solid #888;border-radius:4px" }, text)
    .addEventListener("click", () => { action(); draw(); });
}

