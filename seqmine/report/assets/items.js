// An item's own view.
function itemView() {
  const MOST_FINDINGS = 8;
  const field = byId("item-name");
  const lists = [...byId("items").querySelectorAll(".bars")];
  const views = new Map(data.items.map((each) => [each.item, each]));
  const chosen = () => data.items.find(({ item }) => data.ids[item] === view.get("item")) ?? data.items[0];
  const linkTo = (item, text) =>
    element("a", { href: `#items?${new URLSearchParams({ item: data.ids[item] })}`, "data-item": data.ids[item] }, text);

  function show() {
    const { item, figures, lists: others } = chosen();
    byId("item-title").replaceChildren(nameOf(item));
    showFigures(byId("item-figures"), figures);
    const name = (other) => (views.has(other) ? linkTo(other, data.names[other]) : data.names[other]);
    for (const list of lists) showBars(list, others[list.dataset.relation]?.map(([other, ...rest]) => [name(other), ...rest]));
    const found = data.findings.filter(({ steps, section }) => section !== "variants" && steps.flat().includes(item));
    found.sort((a, b) => b.steps[0].includes(item) - a.steps[0].includes(item));
    byId("item-findings").replaceChildren(...found.slice(0, MOST_FINDINGS).map(({ text }) => element("li", {}, text)));
    byId("item-findings").parentElement.hidden = !found.length;
  }

  field.oninput = () => {
    const called = itemsCalled(field.value);
    const match = data.items.find(({ item }) => called.has(item));
    byId("item-missing").hidden = Boolean(match);
    if (match) view.set("items", { item: data.ids[match.item] });
    show();
  };
  byId("download-item").onclick = () => {
    const { item, lists: others } = chosen();
    const rows = lists.flatMap(({ dataset: { relation, title } }) =>
      (others[relation] ?? []).map(([other, count]) => [data.names[item], title, data.names[other], data.ids[other], count]),
    );
    download("item", [["Name", "List", "Other", "Other's id", data.columns[0][0]], ...rows]);
  };
  byId("item-names").append(...data.items.map(({ item }) => element("option", { value: data.names[item] })));

  // A name elsewhere on the page leads here, unless two items share it.
  for (const name of document.querySelectorAll(".linked bdi")) {
    const [item, twin] = itemsNamed(name.textContent) ?? [];
    if (twin === undefined && views.has(item)) name.replaceChildren(linkTo(item, name.textContent));
  }
  return show;
}
