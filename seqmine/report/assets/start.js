// Shows the view that the address holds, and keeps it when the reader moves between sections.
(() => {
  view.read();
  const parts = [byId("patterns") && patternTable(), byId("items") && itemView()].filter(Boolean);

  function show() {
    view.read();
    for (const part of parts) part();
    byId(view.section)?.scrollIntoView();
  }

  addEventListener("hashchange", show);
  addEventListener("click", (event) => {
    const link = event.target.closest("a[href^='#']:not(.skip)");
    if (!link || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    history.pushState(null, "", view.address(link.hash.slice(1).split("?")[0], { ...link.dataset }));
    show();
  });
  for (const button of document.querySelectorAll("[data-download]")) {
    button.onclick = () => download(button.dataset.download, data.downloads[button.dataset.download]);
  }
  for (const button of document.querySelectorAll("[data-more]")) {
    button.onclick = () => {
      for (const row of byId(button.dataset.more).querySelectorAll("tr[hidden]")) row.hidden = false;
      button.hidden = true;
    };
  }
  show();
})();
