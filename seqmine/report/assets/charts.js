// Draws every chart, and again whenever its box changes width or the page is printed.
// A chart is an element of class "chart" that holds a Plotly figure as JSON.
(() => {
  const PRINT_WIDTH = 680; // What A4 and Letter both leave between the margins.
  const CONFIG = { displayModeBar: false, scrollZoom: false, doubleClick: false, showTips: false };
  const boxes = [...document.querySelectorAll(".chart")];
  const ruler = document.createElement("canvas").getContext("2d");

  // A bar's caption is a name, which is shortened to fit, and then a note in bold, which is not.
  function fitted(caption, width, { size, family }) {
    const [, name, note] = caption.match(/^(.*)  <b>(.*)<\/b>$/s);
    const measure = (text, weight) => {
      ruler.font = `${weight} ${size}px ${family}`;
      return ruler.measureText(text.replace(/&#?\w+;/g, "&")).width;
    };
    const room = width - measure(`…  ${note}`, "bold");
    const letters = name.match(/&#?\w+;|./gsu) ?? [];
    const kept = letters.slice(0, 200);
    while (kept.length && measure(kept.join(""), "normal") > room) kept.pop();
    return kept.length < letters.length ? `${kept.join("")}…  <b>${note}</b>` : caption;
  }

  function draw(box, width = box.clientWidth) {
    box.figure ??= JSON.parse(box.querySelector("script")?.textContent ?? "null");
    if (!box.figure || !width) return;
    const { data, layout } = structuredClone(box.figure); // Plotly writes into what it is given.
    if (layout.template.layout.meta === "bars") {
      data[1].text = data[1].text.map((caption) => fitted(caption, width, layout.template.layout.font));
    }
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
  let closed = [];
  addEventListener("beforeprint", () => {
    printing = true;
    closed = [...document.querySelectorAll("details:not([open])")];
    for (const details of closed) details.open = true;
    for (const box of boxes) draw(box, box.closest(".columns") ? PRINT_WIDTH / 2 - 12 : PRINT_WIDTH);
  });
  addEventListener("afterprint", () => {
    printing = false;
    for (const details of closed) details.open = false;
    for (const box of boxes) draw(box);
  });
})();
