// The patterns that the page carries, and how their figures and steps are written.
// Users' text only ever enters the page as a text node.
const data = JSON.parse(document.getElementById("pattern-data").textContent);

const patterns = data.columns.steps.map((_, place) => {
  const pattern = Object.fromEntries(Object.entries(data.columns).map(([name, column]) => [name, column[place]]));
  return { ...pattern, support: pattern.count / data.customers };
});

// These two match seqmine/text/words.py.
function number(value) {
  const digits = Math.abs(value) >= 99.5 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 };
  return value.toLocaleString("en", { ...digits, roundingMode: "halfEven" });
}

function percent(share) {
  if (share > 0 && share < 0.0001) return "<0.01%";
  if (share >= 0.995 && share < 1) return ">99%";
  const digits = share >= 0.0995 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 2 };
  return `${(100 * share).toLocaleString("en", { ...digits, roundingMode: "halfEven" })}%`;
}

function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

function stepsOf(pattern) {
  const parts = pattern.steps.flatMap((basket) => [
    element("span", { class: "then", role: "img", "aria-label": "then" }, "→"),
    element("span", { class: "step" }, ...basket.flatMap((item) => [" + ", nameOf(item)]).slice(1)),
  ]);
  return element("span", { class: "steps" }, ...parts.slice(1));
}

function nameOf(item) {
  return element("bdi", { title: data.ids[item] }, data.names[item]);
}

function shareOf(pattern, segment) {
  return pattern.segment_counts ? pattern.segment_counts[segment.place] / segment.customers : null;
}

// `of` gives what a measure sorts by, or nothing where a pattern lacks it.
const MEASURES = [
  { title: "Customers", of: (pattern) => pattern.count, text: number },
  { title: "Support", of: (pattern) => pattern.support, text: percent },
  { title: "Confidence", of: (pattern) => pattern.confidence, text: percent },
  { title: "Lift", of: (pattern) => pattern.lift, text: (lift) => lift.toFixed(2) },
  {
    title: "Typical wait",
    of: (pattern) => pattern.gap_median?.at(-1),
    text: (_, pattern) => pattern.waits.at(-1).split(" (")[0],
  },
  { title: "Value", of: (pattern) => pattern.value, text: number },
].filter((measure) => patterns.some((pattern) => measure.of(pattern) != null));

function written(measure, pattern) {
  const value = measure.of(pattern);
  return value == null ? "" : measure.text(value, pattern);
}
