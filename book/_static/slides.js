// The arrow keys, Page Up and Page Down turn the slides, unless a control wants them.
addEventListener("keydown", (event) => {
  const by = { ArrowRight: 1, PageDown: 1, ArrowLeft: -1, PageUp: -1 }[event.key];
  if (!by || event.altKey || event.metaKey) return;
  if (event.key.startsWith("Arrow") && event.target.matches("input, audio")) return;
  event.preventDefault();
  const slides = [...document.querySelectorAll("section")];
  const shown = slides.findLastIndex((slide) => slide.getBoundingClientRect().top < innerHeight / 2);
  slides[shown + by]?.scrollIntoView();
});
