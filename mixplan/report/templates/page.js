// The address says which market and scenario are on show, so that Back and a copied link both work.
function showOnly(kind, views) {
  const wanted = new URLSearchParams(location.hash.slice(1)).get(kind);
  const shown = [...views].find(view => view.dataset[kind] === wanted) ?? views[0];
  for (const view of views) view.hidden = view != shown;
  const select = document.querySelector(`select[name=${kind}]`);
  if (select && shown) select.value = shown.dataset[kind];
  return shown;
}

function showAddress() {
  const market = showOnly("market", document.querySelectorAll("main"));
  showOnly("scenario", market.querySelectorAll("[data-scenario]"));
  drawCharts();
}

function choose(kind, name) {
  const address = new URLSearchParams(location.hash.slice(1));
  name ? address.set(kind, name) : address.delete(kind);
  location.hash = address;
}

for (const select of document.querySelectorAll("select")) {
  select.addEventListener("change", () => choose(select.name, select.value));
}
for (const button of document.querySelectorAll("[data-choose]")) {
  button.addEventListener("click", () => { choose("scenario", button.dataset.choose); scrollTo(0, 0); });
}
for (const section of document.querySelectorAll("[data-scenario]")) {
  const plan = JSON.parse(section.querySelector(":scope > script").textContent), split = section.querySelector(".split");
  offerSheet(section.querySelector(".weeks"), plan);
  if (split) offerSplit(split, plan);
}
// A page can be opened long after it was made.
for (const notice of document.querySelectorAll("[data-stale-from]")) {
  if (new Date() < new Date(notice.dataset.staleFrom)) continue;
  notice.hidden = false;
  for (const heading of notice.parentElement.querySelectorAll("[data-if-stale]")) {
    heading.textContent = heading.dataset.ifStale;
    heading.closest(".verdict").classList.replace("rely", "careful");
  }
}
let resizing;
addEventListener("resize", () => { clearTimeout(resizing); resizing = setTimeout(drawCharts, 200); });
addEventListener("hashchange", showAddress);
addEventListener("pageshow", showAddress);
