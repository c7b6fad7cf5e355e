// The data of the page, and the dialog that shows one cell.

const { fields, sideFields, columns, rows, cells, texts } = JSON.parse($("data").textContent);
const LOOKS = {
  ok: ["good", "✓"], error: ["bad", "✕"], crash: ["bad", "‼"], timeout: ["bad", "◷"],
  mismatch: ["bad", "≠"], fallback: ["bad", "↷"], slow: ["bad", "◔"],
  blocked: ["unknown", "?"], unavailable: ["unknown", "?"], unsupported: ["plain", "–"],
};
// A pass that leaves the answer in doubt, as one with a known wrong result does, is not green.
const lookOf = (cell) => (cell.word === "ok" && cell.tone === "unknown" ? null : LOOKS[cell.word]) ?? ["unknown", "?"];
const detail = (cell, name) => texts[cell.details[fields.indexOf(name)]];

// Strings become text nodes, so nothing from a log or a manifest is ever read as markup.
function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter(Boolean));
  return element;
}
const span = (className, text) => text && make("span", { className }, text);

function sideOf(heading, side, cell) {
  const [tone, sign] = lookOf(side);
  const open = make("button", { className: "link" }, "Open this side");
  open.dataset.cell = cells.indexOf(side);
  return make("div", { className: `side ${tone}` },
    make("h3", {}, `${sign} ${heading}`),
    ...sideFields.map((name) => detail(side, name) && make("p", {}, detail(side, name))),
    side === cell ? span("quiet", "Its details are below.") : open);
}

function bothSides(cell) {
  const [before, after] = cell.sides.map((number) => cells[number]);
  return make("div", { id: "sides" }, sideOf("Before", before, cell), sideOf("After", after, cell));
}

function drawCell(cell) {
  const facts = fields.map((name) => [name, detail(cell, name)]).filter(([, text]) => text);
  for (const [text, isWeb] of cell.links.toReversed()) {
    const link = isWeb ? make("a", { href: texts[text], target: "_blank", rel: "noreferrer" }, texts[text]) : texts[text];
    facts.unshift(["Source", link]);
  }
  const rerun = make("div", { className: "command" },
    make("pre", { id: "rerun" }, texts[cell.rerun]),
    make("button", { className: "place copy", ariaLive: "polite" }, "Copy"));
  $("cell-name").textContent = `${texts[cell.name]}: ${distinct([cell.word, cell.mark]).join(", ")}`;
  $("cell-body").replaceChildren(
    make("p", {}, texts[cell.title]),
    ...(cell.sides ? [bothSides(cell)] : []),
    ...(cell.rerun ? [make("h3", {}, "Rerun"), rerun] : []),
    make("dl", {}, ...facts.flatMap(([name, value]) => [make("dt", {}, name), make("dd", {}, value)])),
    make("h3", {}, "Log"),
    make("pre", { id: "log", tabIndex: 0 }, texts[cell.log] || "No output was recorded."),
  );
}

function showCell(address) {
  const cell = cells.find((each) => each.address === address);
  if (!cell) return $("cell").close();
  drawCell(cell);
  if ($("cell").open) $("close").focus();
  else $("cell").showModal();
  $("cell").scrollTop = 0;
  $("log").scrollTo(0, $("log").scrollHeight);
}
