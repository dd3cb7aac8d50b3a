// What the page's scripts share: its data, its view, and ways to write patterns and files.
// Users' text only ever enters the page as a text node.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("page-data").textContent);

// The view lives in the address, as #section?name=value&..., so it survives a reload and can be sent on.
const view = {
  read() {
    const [, section, query] = location.hash.match(/^#?([^?]*)\??(.*)$/s);
    Object.assign(this, { section, choices: new URLSearchParams(query) });
  },
  get(name) {
    return this.choices.get(name) ?? "";
  },
  address(section, changes = {}) {
    const choices = new URLSearchParams(this.choices);
    for (const [name, value] of Object.entries(changes)) value ? choices.set(name, value) : choices.delete(name);
    return `#${section}${`${choices}` && "?"}${choices}`;
  },
  set(section, changes) {
    history.replaceState(null, "", this.address(section, changes));
    this.read();
  },
};

function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

const nameOf = (item) => element("bdi", { title: data.ids[item] }, data.names[item]);
const number = (value) => value.toLocaleString("en");

function stepsOf(steps) {
  const parts = steps.flatMap((step) => [
    element("span", { class: "then", role: "img", "aria-label": "then" }, " → "),
    element("span", { class: "step" }, ...step.flatMap((item) => [" + ", nameOf(item)]).slice(1)),
  ]);
  return element("span", { class: "steps" }, ...parts.slice(1));
}

function showFigures(list, pairs) {
  const figure = ([text, title]) => element("div", {}, element("dt", {}, title), element("dd", {}, text));
  list.replaceChildren(...pairs.filter(([text]) => text).map(figure));
}

// Each bar is a name, a value and a note. A list without any is hidden along with its heading.
function showBars(list, bars = []) {
  const longest = Math.max(...bars.map(([, value]) => value)) || 1;
  const bar = ([name, value, note]) =>
    element("li", { style: `--share: ${value / longest}` }, element("bdi", {}, name), " ", element("b", {}, note));
  list.replaceChildren(...bars.map(bar));
  list.parentElement.hidden = !bars.length;
}

// As in the published CSV, text that a spreadsheet would run gains an apostrophe.
function download(name, rows) {
  const cell = (value) =>
    typeof value === "string" ? `"${value.replace(/^[=+\-@\t\r\n]/, "'$&").replaceAll('"', '""')}"` : (value ?? "");
  const text = rows.map((row) => `${row.map(cell).join(",")}\r\n`).join("");
  const href = URL.createObjectURL(new Blob(["\ufeff", text], { type: "text/csv" }));
  element("a", { href, download: `${name}.csv` }).click();
}
