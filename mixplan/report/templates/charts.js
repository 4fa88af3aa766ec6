// Draws the charts that are on show, at the width that each has.
const AXIS_AND_GAP = 84, LETTER_WIDTH = 7;

function sized(spec, width) {
  if (spec.facet) {
    const panels = new Set(spec.data.values.map(row => row[spec.facet.field])).size;
    const most = Math.max(1, Math.floor(width / (spec.spec.width + AXIS_AND_GAP)));
    const columns = Math.ceil(panels / Math.ceil(panels / most));
    return {...spec, columns, spec: {...spec.spec, width: Math.min(640, width / columns - AXIS_AND_GAP)}};
  }
  const longestName = spec.data.values.reduce((most, row) => Math.max(most, String(row.channel ?? "").length), 0);
  const columns = Math.max(1, Math.floor((width - AXIS_AND_GAP) / (Math.min(longestName, 36) * LETTER_WIDTH + 40)));
  const config = {...spec.config, legend: {...spec.config.legend, columns}};
  return {...spec, config, width, autosize: {type: "fit-x", contains: "padding"}};
}

async function drawCharts() {
  document.body.dataset.drawn = "no";
  for (const figure of document.querySelectorAll("figure[data-chart]")) {
    const holder = figure.querySelector("div"), width = holder.clientWidth;
    if (!width || holder.dataset.width == width) continue;
    holder.dataset.width = width;
    const spec = {...sized(JSON.parse(figure.querySelector("script").textContent), width), background: null};
    const {view} = await vegaEmbed(holder, spec, {mode: "vega-lite", renderer: "svg", actions: false});
    // A finger cannot hover, so a tap opens the tooltip.
    view.addEventListener("click", (event, item) => view.tooltip()(null, event, item, item?.tooltip));
  }
  document.body.dataset.drawn = "yes";
}
