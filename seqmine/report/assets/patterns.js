// The pattern table: filtering, sorting, paging, choosing and downloading.
function patternTable() {
  const PAGE = 12;
  const form = byId("filters");
  const table = byId("pattern-table");
  const fields = [...form.elements].filter((field) => field.name);
  const key = (pattern) => JSON.stringify(pattern.steps.map((step) => step.map((item) => data.ids[item])));
  const segment = () => data.segments.find(({ segment }) => segment === view.get("segment"));
  const page = () => Math.max(0, Math.min(Number(view.get("page")) - 1 || 0, Math.ceil(matching.length / PAGE) - 1));
  const chosen = () => data.patterns.find((pattern) => key(pattern) === view.get("pattern")) ?? matching[0];
  let matching = [];

  // `value` is what sorts and downloads, and `text` what shows.
  function columns() {
    const all = data.columns.map(([title, heading], place) => ({
      title,
      heading,
      value: (pattern) => pattern.values[place],
      text: (pattern) => pattern.texts[place],
    }));
    if (segment()) {
      const { segment: name, place, customers } = segment();
      const value = (pattern) => pattern.segments[place] / customers;
      const text = (pattern) => `${number(pattern.segments[place])} of ${number(customers)}`;
      all.splice(2, 0, { title: "In segment", heading: `Support in ${name}`, value, text });
    }
    return [{ title: "Pattern", heading: "Pattern", value: (pattern) => pattern.text }, ...all];
  }

  function filtered(search) {
    const parts = { starts: (steps) => steps[0], contains: (steps) => steps.flat(), ends: (steps) => steps.at(-1) };
    const tests = [({ steps }) => search.holds(steps)];
    for (const [name, part] of Object.entries(parts).filter(([name]) => view.get(name).trim())) {
      const items = itemsCalled(view.get(name));
      tests.push(({ steps }) => part(steps).some((item) => items.has(item)));
    }
    const [length, show, group] = [view.get("steps"), view.get("show"), segment()];
    if (length) tests.push(({ steps }) => (length === "2+" ? steps.length > 1 : steps.length === Number(length)));
    if (group) tests.push(({ segments, values }) => segments[group.place] * data.customers > values[0] * group.customers);
    if (show === "maximal") tests.push(({ maximal }) => maximal);
    const passing = data.patterns.filter((pattern) => tests.every((test) => test(pattern)));
    // The longer pattern that stands for a folded one may not pass a filter, so only an unfiltered table folds.
    return show || tests.length > 1 || view.get("search").trim() ? passing : passing.filter(({ folded }) => !folded);
  }

  // Patterns without the figure come last either way. Ties keep their order.
  function sorted(patterns, search) {
    const value = columns().find(({ title }) => title === view.get("sort"))?.value ?? (({ steps }) => search.equals(steps));
    const sign = view.get("order") === "ascending" ? 1 : -1;
    return patterns
      .map((pattern) => [value(pattern), pattern])
      .sort(([a], [b]) => (a == null) - (b == null) || sign * ((a > b) - (a < b)))
      .map(([, pattern]) => pattern);
  }

  function change(changes) {
    view.set("patterns", changes);
    show();
  }

  function heading({ title, text }) {
    const button = element("button", { type: "button" }, title);
    const cell = element("th", { scope: "col", class: text ? "figure" : "" }, button);
    const isCurrent = title === view.get("sort");
    if (isCurrent) cell.setAttribute("aria-sort", view.get("order") || "descending");
    button.onclick = () => {
      change({ sort: title, order: (isCurrent ? !view.get("order") : !text) && "ascending", page: "" });
      table.querySelector("[aria-sort] button").focus();
    };
    return cell;
  }

  function row(pattern, current) {
    const button = element("button", { type: "button", "aria-controls": "detail" }, stepsOf(pattern.steps));
    const mark = pattern.maximal ? [" ", element("span", { class: "tag" }, "maximal")] : [];
    const cell = ({ title, text }) => element("td", { class: "figure", "data-label": title }, text(pattern));
    const cells = [element("td", {}, button, ...mark), ...columns().slice(1).map(cell)];
    const made = element("tr", { "aria-current": pattern === current }, ...cells);
    made.onclick = () => {
      change({ pattern: key(pattern) });
      byId("detail").focus({ preventScroll: true });
      byId("detail").scrollIntoView({ block: "nearest" });
    };
    return made;
  }

  function showDetail(pattern) {
    byId("detail").hidden = !pattern;
    if (!pattern) return;
    byId("detail-steps").replaceChildren(stepsOf(pattern.steps));
    showFigures(byId("detail-figures"), columns().slice(1).map(({ title, text }) => [text(pattern), title]));
    for (const list of byId("detail").querySelectorAll(".bars")) showBars(list, pattern.charts[list.id]);
  }

  // In words, since paper has no form.
  function showStatus(first, rows) {
    const said = (field) => `${field.labels[0].firstChild.data.trim()} “${field.selectedOptions?.[0].text ?? field.value}”`;
    const filters = fields.filter((field) => field.value).map(said).join("; ");
    const range = rows ? `${number(first + 1)} to ${number(first + rows)} of ${number(matching.length)}` : "No pattern matches";
    byId("shown").textContent = filters ? `${range}. ${filters}.` : `${range}.`;
    byId("clear").hidden = !filters;
    byId("previous").setAttribute("aria-disabled", first === 0);
    byId("next").setAttribute("aria-disabled", first + PAGE >= matching.length);
  }

  // A finding may be rarer than the threshold, and is still found by pasting it.
  function showFindings(search) {
    const found = view.get("search").trim() ? data.findings.filter(({ steps }) => search.holds(steps)) : [];
    found.sort((a, b) => search.equals(b.steps) - search.equals(a.steps));
    byId("also").replaceChildren(...found.slice(0, 3).map(({ text }) => element("li", {}, text)));
    byId("also").parentElement.hidden = !found.length;
  }

  function show() {
    for (const field of fields) if (field.value !== view.get(field.name)) field.value = view.get(field.name);
    for (const field of fields) if (field.selectedIndex === -1) field.selectedIndex = 0;
    const search = parseSearch(view.get("search"));
    matching = sorted(filtered(search), search);
    const [first, current] = [page() * PAGE, chosen()];
    const rows = matching.slice(first, first + PAGE);
    table.tHead.rows[0].replaceChildren(...columns().map(heading));
    table.tBodies[0].replaceChildren(...rows.map((pattern) => row(pattern, current)));
    showStatus(first, rows.length);
    showFindings(search);
    showDetail(current);
  }

  const filterBy = (value) => change({ ...Object.fromEntries(fields.map((field) => [field.name, value(field)])), page: "", pattern: "" });
  form.oninput = () => filterBy((field) => field.value);
  form.onsubmit = (event) => event.preventDefault();
  byId("clear").onclick = () => {
    filterBy(() => "");
    form.elements.search.focus();
  };
  byId("previous").onclick = () => change({ page: page() });
  byId("next").onclick = () => change({ page: Math.min(page() + 2, Math.ceil(matching.length / PAGE)) });
  byId("back").onclick = () => (table.querySelector("[aria-current=true] button") ?? form.elements.search).focus();
  byId("download-patterns").onclick = () => {
    const all = [...columns(), { heading: "Maximal", value: ({ maximal }) => (maximal ? "yes" : "no") }];
    download("patterns", [all.map(({ heading }) => heading), ...matching.map((pattern) => all.map(({ value }) => value(pattern)))]);
  };
  const names = new Set(data.patterns.flatMap(({ steps }) => steps.flat().map((item) => data.names[item])));
  byId("pattern-names").append(...[...names].sort().map((value) => element("option", { value })));
  return show;
}
