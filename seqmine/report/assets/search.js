// From what a reader types or pastes to the items and patterns that it means.
const spaced = (text) => text.normalize("NFC").replace(/\s+/g, " ").trim();
const caseless = (text) => spaced(text).toLowerCase();
const unaccented = (text) => caseless(text).normalize("NFD").replace(/\p{M}/gu, "");

// From the strictest way of comparing names to the loosest, each with the items of every name and id.
const SPELLINGS = [spaced, caseless, unaccented].map((spell) => {
  const items = new Map();
  data.names.forEach((name, item) => {
    for (const text of [name, data.ids[item]].map(spell)) items.set(text, [...(items.get(text) ?? []), item]);
  });
  return { spell, items };
});

// The items with this whole name or id. It may be quoted, or guarded as in a CSV file.
function itemsNamed(text) {
  const forms = [text, text.trim().replace(/^"(.*)"$/s, (_, name) => name.replaceAll('""', '"')), text.replace(/^'/, "")];
  for (const { spell, items } of SPELLINGS) {
    for (const form of forms) if (items.has(spell(form))) return new Set(items.get(spell(form)));
  }
  return null;
}

// A whole name means just that item, so "milk" leaves out "buttermilk". Anything else may be part of a name.
const itemsCalled = (text) => itemsNamed(text) ?? itemsHolding(text);

function itemsHolding(text) {
  const part = unaccented(text);
  return new Set([...SPELLINGS.at(-1).items].flatMap(([name, items]) => (name.includes(part) ? items : [])));
}

// Steps, each a list of the sets of items that it must have one of. A separator within a name is part of the name.
function parseSteps(text) {
  const pieces = text.split(/(\s*(?:-?>|→)\s*|,? (?:and )?then |\s*,\s*| \+ | and )/);
  const steps = [[]];
  for (let start = 0; start < pieces.length; ) {
    let stop = pieces.length;
    while (stop > start + 1 && !itemsNamed(pieces.slice(start, stop).join(""))) stop -= 2;
    const name = pieces.slice(start, stop).join("");
    if (name.trim()) steps.at(-1).push(itemsCalled(name));
    if (/>|→|then/.test(pieces[stop] ?? "")) steps.push([]);
    start = stop + 1;
  }
  return steps.filter((step) => step.length);
}

// `holds` says whether a pattern has what the text asks for, and `equals` whether it has nothing more.
function parseSearch(text) {
  const wanted = parseSteps(text.slice(0, 2000));
  const fits = (step, needs) => needs.every((items) => step.some((item) => items.has(item)));
  if (wanted.flat().length === 1 && !itemsNamed(text) && !/[>→,]/.test(text)) {
    const words = spaced(text).split(" ").map(itemsHolding);
    return { holds: (steps) => fits(steps.flat(), words), equals: () => false };
  }
  const holds = (steps) =>
    steps.reduce((taken, step) => taken + (taken < wanted.length && fits(step, wanted[taken])), 0) === wanted.length;
  return { holds, equals: (steps) => steps.flat().length === wanted.flat().length && holds(steps) };
}
