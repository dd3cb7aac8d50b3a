// Draws every chart, and again whenever its box changes width or the page is printed.
// A chart is an element of class "chart" that holds a Plotly figure as JSON.
(() => {
  const PRINT_WIDTH = 680; // What A4 and Letter both leave between the margins.
  const CONFIG = { displayModeBar: false, scrollZoom: false, doubleClick: false, showTips: false };
  const boxes = [...document.querySelectorAll(".chart")];

  function draw(box, width = box.clientWidth) {
    box.figure ??= JSON.parse(box.querySelector("script")?.textContent ?? "null");
    if (!box.figure || !width) return;
    const { data, layout } = structuredClone(box.figure); // Plotly writes into what it is given.
    box.style.height = `${layout.height}px`;
    box.drawnWidth = width;
    Plotly.newPlot(box, data, { ...layout, width }, CONFIG); // Updating would animate, and be printed midway.
  }

  // One chart a task, so that the page answers clicks while it draws.
  const resized = new ResizeObserver((entries) => {
    for (const { target } of entries) {
      setTimeout(() => target.clientWidth !== target.drawnWidth && !printing && draw(target));
    }
  });
  let printing = false;
  for (const box of boxes) resized.observe(box);

  // A browser lays out the paper after this event and runs no script then, so the widths are worked out here.
  addEventListener("beforeprint", () => {
    printing = true;
    for (const box of boxes) draw(box, box.closest(".columns") ? PRINT_WIDTH / 2 - 12 : PRINT_WIDTH);
  });
  addEventListener("afterprint", () => {
    printing = false;
    for (const box of boxes) draw(box);
  });
})();
