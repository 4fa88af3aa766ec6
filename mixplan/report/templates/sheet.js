// Copies and downloads a plan's numbers.
function asCell(value) {
  // A spreadsheet runs text that starts like a formula, unless an apostrophe marks it as text.
  const text = typeof value == "string" ? value.replace(/^(?=[=+\-@\t\r])/, "'") : String(Math.round(value * 100) / 100);
  return /[",\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

const joined = (rows, separator) => rows.map(row => row.map(asCell).join(separator)).join("\n") + "\n";

// With the channels' own names, so that the file can be given back as a what-if.
function asFile(plan, channels) {
  const market = plan.market ? [plan.market] : [];
  const rows = channels.flatMap(channel => plan.weeks.map((week, at) => [...market, week, channel.name, channel.spend[at]]));
  return joined([[...market.map(() => "market"), "week", "channel", "spend"], ...rows], ",");
}

function copy(text) {
  // Unlike navigator.clipboard, this also works on a page that is served without TLS.
  document.addEventListener("copy", event => {
    event.clipboardData.setData("text/plain", text);
    event.preventDefault();
  }, {once: true});
  return document.execCommand("copy") ? "Copied." : "This browser does not allow copying. Use the download.";
}

function download(name, text) {
  const file = new Blob(["\ufeff", text], {type: "text/csv"});
  Object.assign(document.createElement("a"), {href: URL.createObjectURL(file), download: `${name}.csv`}).click();
}

// Each action may return a remark, which is shown beside the buttons.
function offer(card, actions) {
  for (const button of card.querySelectorAll("[data-do]")) {
    button.addEventListener("click", () => card.querySelector(".actions output").value = actions[button.dataset.do]() ?? "");
  }
}

function offerSheet(card, plan) {
  const rows = [["Channel", ...plan.weeks], ...plan.channels.map(channel => [channel.label, ...channel.spend])];
  offer(card, {
    copy: () => copy(joined(rows, "\t")),
    download: () => download(`plan-${plan.scenario}`, asFile(plan, plan.channels)),
  });
}
