// The chosen pattern's figures and charts. The charts match seqmine/report/plots.py.
const showDetail = (() => {
  const ENTITIES = { "&": "&amp;", "<": "&lt;", ">": "&gt;", $: "&#36;", "%{": "&#37;{" };
  const label = (text) =>
    text.replace(/[&<>$]|%\{/g, (sign) => ENTITIES[sign]) + (/[\u0590-\u08ff]/.test(text) ? "\u200e" : "");

  function bars(names, values, notes, whiskers = {}) {
    const { template, row } = data.bars;
    const text = names.map((name, place) => `${label(name)}  <b>${label(notes[place])}</b>`);
    return {
      data: [{ type: "bar", x: values, ...whiskers }, { type: "scatter", x: values.map(() => 0), text }],
      layout: { template, height: row * values.length + 10, yaxis: { range: [values.length - 0.7, -0.75] } },
      description: names.map((name, place) => `${name}: ${notes[place]}`).join("; "),
    };
  }

  function funnel(pattern) {
    const names = pattern.steps.map((basket, place) => `${place + 1}. ${basket.map((item) => data.names[item]).join(" + ")}`);
    return bars(names, pattern.funnel, pattern.funnel.map(number));
  }

  function timing({ gap_q1, gap_median, gap_q3, waits }) {
    const error_x = {
      array: gap_median.map((median, place) => gap_q3[place] - median),
      arrayminus: gap_median.map((median, place) => median - gap_q1[place]),
    };
    return bars(waits.map((_, place) => `Step ${place + 1} to ${place + 2}`), gap_median, waits, { error_x });
  }

  function bySegment(pattern) {
    const segments = data.segments.filter((segment) => segment.drawn);
    const shares = segments.map((segment) => shareOf(pattern, segment));
    return bars(segments.map(({ segment }) => segment), shares, shares.map(percent));
  }

  function trend(pattern) {
    const y = [...pattern.trend, pattern.support];
    const description = y.map((share) => (share == null ? "not listed" : percent(share))).join(", ");
    return { data: [{ ...data.trend.data[0], y }], layout: data.trend.layout, description };
  }

  function show(id, figure) {
    const box = document.getElementById(id);
    box.parentElement.hidden = !figure;
    box.figure = figure || null;
    if (!figure) return;
    box.setAttribute("aria-label", figure.description);
    box.style.height = `${figure.layout.height}px`;
    box.dispatchEvent(new Event("figure"));
  }

  return (pattern) => {
    const figures = MEASURES.map((measure) => [measure.title, written(measure, pattern)]);
    if (pattern.value != null) figures.push(["Value per customer", number(pattern.value / pattern.count)]);
    document.getElementById("detail-steps").replaceChildren(stepsOf(pattern));
    document.getElementById("detail-figures").replaceChildren(
      ...figures
        .filter(([, text]) => text)
        .map(([title, text]) => element("div", {}, element("dt", {}, title), element("dd", {}, text))),
    );
    const isPath = pattern.funnel?.length > 1;
    show("funnel", isPath && funnel(pattern));
    show("timing", isPath && timing(pattern));
    show("by-segment", pattern.segment_counts && bySegment(pattern));
    show("trend", pattern.trend && trend(pattern));
  };
})();
