// Tries other totals on a plan's stored response curves.
const sum = values => values.reduce((total, value) => total + value, 0);

// A cubic between the curve's evenly spaced points, whose slopes keep it from overshooting them.
function responseAt(curve, spend) {
  const step = curve[1][0];
  if (!step) return 0;
  const rises = curve.slice(1).map((point, at) => point[1] - curve[at][1]);
  const slopeAt = at => {
    const before = rises[at - 1] ?? rises[at], after = rises[at] ?? before;
    return before * after > 0 ? 2 * before * after / (before + after) : 0;
  };
  const at = Math.min(Math.floor(spend / step), rises.length - 1), part = spend / step - at;
  const bend = (slopeAt(at) - rises[at]) * (1 - part) - (slopeAt(at + 1) - rises[at]) * part;
  return curve[at][1] + part * (rises[at] + (1 - part) * bend);
}

// In the plan's timing, or for a channel that the plan leaves out, in its usual timing or evenly.
function withTotal(channel, total) {
  const timing = [channel.spend, channel.usual].find(sum) ?? channel.spend.map(() => 1);
  return {...channel, spend: timing.map(week => total * week / sum(timing))};
}

function signed(value, symbol, digits) {
  const whole = Math.round(value);
  return (whole > 0 ? "+" : whole < 0 ? "-" : "") + symbol + Math.abs(whole).toLocaleString("en", digits);
}

function offerSplit(card, plan) {
  const planned = plan.channels.map(channel => sum(channel.spend)), totals = [...planned];
  const rows = [...card.querySelectorAll(".slider")], estimate = {maximumSignificantDigits: 3};

  function show() {
    const gains = plan.channels.map(({curve}, at) => responseAt(curve, totals[at]) - responseAt(curve, planned[at]));
    rows.forEach((row, at) => {
      for (const input of row.querySelectorAll("input")) {
        if (input != document.activeElement || input.type == "range") input.value = Math.round(totals[at]);
      }
      row.querySelector("output").value = signed(gains[at], plan.kpiCurrency, estimate);
    });
    card.querySelector("[data-shows=gain]").textContent = signed(sum(gains), plan.kpiCurrency, estimate);
    card.querySelector("[data-shows=budget]").textContent = signed(sum(totals) - sum(planned), plan.currency);
  }

  rows.forEach((row, at) => {
    const most = Math.floor(plan.channels[at].curve.at(-1)[0]);  // the curve says nothing beyond its end
    for (const input of row.querySelectorAll("input")) {
      Object.assign(input, {min: 0, max: most, disabled: !most || "fixed" in row.dataset});
      input.addEventListener("input", () => {
        totals[at] = Math.min(Math.max(Number(input.value) || 0, 0), most);
        if (Number(input.value) != totals[at]) input.value = totals[at];
        show();
      });
    }
  });
  const file = () => asFile(plan, plan.channels.map((channel, at) => withTotal(channel, totals[at]))
    .filter((_, at) => !("fixed" in rows[at].dataset)));
  offer(card, {
    copy: () => copy(file()),
    download: () => download("what-if", file()),
    reset: () => { totals.splice(0, totals.length, ...planned); show(); },
  });
  show();
}
