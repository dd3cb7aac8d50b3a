// The pattern table: filtering, sorting, paging and choosing.
(() => {
  const PAGE = 12;
  const byId = (id) => document.getElementById(id);
  const form = byId("filters");
  const table = byId("pattern-table");
  const fold = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase().trim();
  const spellings = data.names.map((name, item) => [fold(name), fold(data.ids[item])]);
  const PATTERN = { title: "Pattern", of: (pattern) => pattern.steps.flat().map((item) => spellings[item][0]).join(" ") };
  // Until a column is chosen, paths come before single baskets, which would often fill the first pages.
  const PATHS_FIRST = { of: (pattern) => pattern.steps.length > 1 };

  let sorting = { title: null, descending: true };
  let chosen = patterns.find(PATHS_FIRST.of) ?? patterns[0];
  let matching = [];
  let page = 0;

  // A whole name or id means just that item, so "milk" leaves out "buttermilk". Anything else may be part of one.
  function itemsCalled(text, wholeFirst = true) {
    const whole = spellings.map((names) => names.includes(text));
    return wholeFirst && whole.includes(true) ? whole : spellings.map((names) => names.some((name) => name.includes(text)));
  }

  function conditions() {
    const { search, starts, contains, ends, steps } = form.elements;
    const tests = [];
    const need = (text, part, wholeFirst) => {
      const wanted = itemsCalled(text, wholeFirst);
      if (text) tests.push((pattern) => part(pattern.steps).some((item) => wanted[item]));
    };
    for (const word of fold(search.value).split(/\s+/)) need(word, (baskets) => baskets.flat(), false);
    need(fold(starts.value), (baskets) => baskets[0]);
    need(fold(contains.value), (baskets) => baskets.flat());
    need(fold(ends.value), (baskets) => baskets.at(-1));
    if (steps.value === "2+") tests.push((pattern) => pattern.steps.length > 1);
    else if (steps.value) tests.push((pattern) => pattern.steps.length === Number(steps.value));
    const group = segment();
    if (group) tests.push((pattern) => shareOf(pattern, group) > pattern.support);
    return tests;
  }

  const segment = () => data.segments[form.elements.segment.value];

  function measures() {
    const group = segment();
    const within = { title: "Support in segment", of: (pattern) => shareOf(pattern, group), text: percent };
    return group ? [...MEASURES.slice(0, 2), within, ...MEASURES.slice(2)] : MEASURES;
  }

  // Patterns without the measure come last either way. Ties keep the published order.
  function sorted(rows) {
    const { of } = [PATTERN, ...measures()].find(({ title }) => title === sorting.title) ?? PATHS_FIRST;
    const sign = sorting.descending ? -1 : 1;
    return rows
      .map((pattern) => [of(pattern), pattern])
      .sort(([a], [b]) => (a == null) - (b == null) || sign * ((a > b) - (a < b)))
      .map(([, pattern]) => pattern);
  }

  function heading({ title }) {
    const button = element("button", { type: "button" }, title);
    const cell = element("th", { scope: "col", class: title === PATTERN.title ? "" : "figure" }, button);
    const current = title === sorting.title;
    if (current) cell.setAttribute("aria-sort", sorting.descending ? "descending" : "ascending");
    button.onclick = () => {
      sorting = { title, descending: current ? !sorting.descending : title !== PATTERN.title };
      refresh();
      table.querySelector("[aria-sort] button").focus();
    };
    return cell;
  }

  function row(pattern) {
    const button = element("button", { type: "button", "aria-controls": "detail" }, stepsOf(pattern));
    const cells = measures().map((measure) =>
      element("td", { class: "figure", "data-label": measure.title }, written(measure, pattern)),
    );
    const made = element("tr", { "aria-current": pattern === chosen }, element("td", {}, button), ...cells);
    made.onclick = () => {
      chosen = pattern;
      showPage();
      showDetail(pattern);
      byId("detail").focus({ preventScroll: true });
      byId("detail").scrollIntoView({ block: "nearest" });
    };
    return made;
  }

  function showPage() {
    const rows = matching.slice(page * PAGE, (page + 1) * PAGE);
    table.tBodies[0].replaceChildren(...rows.map(row));
    const range = `${number(page * PAGE + 1)} to ${number(page * PAGE + rows.length)}`;
    const kind = matching.length < patterns.length ? " that match" : "";
    byId("shown").textContent = rows.length ? `${range} of ${number(matching.length)}${kind}` : "No pattern matches.";
    byId("previous").setAttribute("aria-disabled", page === 0);
    byId("next").setAttribute("aria-disabled", (page + 1) * PAGE >= matching.length);
  }

  function refresh() {
    const tests = conditions();
    matching = sorted(patterns.filter((pattern) => tests.every((test) => test(pattern))));
    page = 0;
    byId("clear").hidden = !tests.length;
    table.tHead.rows[0].replaceChildren(...[PATTERN, ...measures()].map(heading));
    showPage();
  }

  function turn(pages) {
    page = Math.max(0, Math.min(page + pages, Math.ceil(matching.length / PAGE) - 1));
    showPage();
  }

  form.oninput = refresh;
  form.onsubmit = (event) => event.preventDefault();
  form.onreset = () => {
    form.elements.search.focus();
    setTimeout(refresh); // The fields are emptied after this event.
  };
  byId("previous").onclick = () => turn(-1);
  byId("next").onclick = () => turn(1);
  byId("back").onclick = (event) => {
    event.preventDefault();
    (table.querySelector("[aria-current=true] button") ?? form.elements.search).focus();
  };
  byId("item-names").append(...[...new Set(data.names)].sort().map((value) => element("option", { value })));
  refresh();
  if (chosen) showDetail(chosen);
})();
