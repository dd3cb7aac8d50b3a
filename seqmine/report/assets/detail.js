// The chosen pattern's figures and charts. seqmine/report/plots.py says what each chart holds.
function barsOf(bars) {
  const longest = Math.max(...bars.map(([, value]) => value)) || 1;
  return bars.map(([name, value, note]) =>
    element("li", { style: `--share: ${value / longest}` }, element("bdi", {}, name), " ", element("b", {}, note)),
  );
}

function showDetail(pattern) {
  const figures = MEASURES.map((measure) => [measure.title, written(measure, pattern)]);
  if (pattern.value != null) figures.push(["Value per customer", number(pattern.value / pattern.count)]);
  document.getElementById("detail-steps").replaceChildren(stepsOf(pattern));
  document.getElementById("detail-figures").replaceChildren(
    ...figures
      .filter(([, text]) => text)
      .map(([title, text]) => element("div", {}, element("dt", {}, title), element("dd", {}, text))),
  );
  for (const list of document.querySelectorAll("#detail .bars")) {
    const bars = pattern.charts[list.id] ?? [];
    list.parentElement.hidden = !bars.length;
    list.replaceChildren(...barsOf(bars));
  }
}
