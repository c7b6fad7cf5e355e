"use strict";

const { fields, columns, rows, cells, texts } = JSON.parse(document.getElementById("data").textContent);
const CELLS_AT_ONCE = 1200;
const LOOKS = {
  ok: ["good", "✓"], error: ["bad", "✕"], crash: ["bad", "‼"], timeout: ["bad", "◷"],
  mismatch: ["bad", "≠"], fallback: ["bad", "↷"], slow: ["bad", "◔"],
  blocked: ["unknown", "?"], unavailable: ["unknown", "?"], unsupported: ["plain", "–"],
};
const UNSEARCHED = new Set(["Model SHA-256", "Log file", "Measured", "Evidence"]);
const $ = (id) => document.getElementById(id);
const body = $("grid").tBodies[0];
let shown = { rows: [], columns: [] };

// Strings become text nodes, so nothing from a log or a manifest is ever read as markup.
function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter(Boolean));
  return element;
}
const span = (className, text) => text && make("span", { className }, text);
const distinct = (values) => [...new Set(values)].filter(Boolean);

function chip(number, row, column, withHost) {
  const cell = cells[number];
  const [tone, sign] = LOOKS[cell.word] ?? ["unknown", "?"];
  const host = withHost && texts[cell.details[fields.indexOf("Host")]];
  const emphasis = cell.tone === "bad" ? " alarm" : cell.mark ? " marked" : "";
  const button = make("button", { className: `chip ${tone}${emphasis}`, tabIndex: -1 },
    `${sign} ${cell.word}`, cell.mark && make("b", {}, cell.mark), host && make("small", {}, host));
  button.ariaLabel = [row.name, column.toolchain, column.target, host, cell.word, cell.mark].filter(Boolean).join(", ");
  button.dataset.cell = number;
  return button;
}

const startsTarget = (index, at) => at === 0 || columns[shown.columns[at - 1]].target !== columns[index].target;

function drawRow(row) {
  const title = span("quiet", texts[row.title]);
  if (title) title.title = title.textContent;
  const heading = make("th", { scope: "row" }, span("name", row.name), title, span("label", texts[row.label]));
  return make("tr", {}, heading, ...shown.columns.map((index, at) => {
    const numbers = row.cells[index];
    const chips = numbers.map((number) => chip(number, row, columns[index], numbers.length > 1));
    return make("td", { className: startsTarget(index, at) ? "first" : "" }, ...chips);
  }));
}

function drawHead() {
  const targets = distinct(shown.columns.map((index) => columns[index].target)).map((target) => {
    const colSpan = shown.columns.filter((index) => columns[index].target === target).length;
    return make("th", { scope: "colgroup", colSpan, className: "first" }, target);
  });
  const toolchains = shown.columns.map((index, at) =>
    make("th", { scope: "col", className: startsTarget(index, at) ? "first" : "" }, columns[index].toolchain));
  const corner = make("th", { scope: "col", rowSpan: 2 }, "Case");
  $("grid").tHead.replaceChildren(make("tr", {}, corner, ...targets), make("tr", {}, ...toolchains));
}

function drawMore() {
  const count = Math.ceil(CELLS_AT_ONCE / Math.max(shown.columns.length, 4));
  body.append(...shown.rows.slice(body.rows.length, body.rows.length + count).map(drawRow));
  $("more").hidden = body.rows.length === shown.rows.length;
  const drawn = $("more").hidden ? "" : `; the first ${body.rows.length} are shown`;
  $("status").textContent = `${shown.rows.length} of ${rows.length} rows${drawn}`;
  if (!body.querySelector('[tabindex="0"]')) body.querySelector("button")?.setAttribute("tabindex", "0");
}

function searchText(row) {
  const searched = (cell) => cell.details.filter((_, index) => !UNSEARCHED.has(fields[index]));
  const numbers = () => row.cells.flat().flatMap((number) => searched(cells[number]));
  return (row.text ??= [row.name, ...distinct([row.title, ...numbers()]).map((n) => texts[n])].join("\n").toLowerCase());
}

function isShown(row, words) {
  const [show, operator] = [$("show").value, $("operator").value];
  const own = shown.columns.flatMap((index) => row.cells[index]).map((number) => cells[number]);
  const wanted = (cell) => (show === "listed" ? cell.tone : [cell.word, cell.mark, cell.verdict].includes(show));
  if (!own.length || (operator && !row.operators.includes(operator))) return false;
  if (show && !(show === "differs" ? row.differs : own.some(wanted))) return false;
  return words.every((word) => searchText(row).includes(word));
}

function filter() {
  const chosen = (column) => ["toolchain", "target"].every((key) => !$(key).value || $(key).value === column[key]);
  const words = distinct($("search").value.toLowerCase().split(/\s+/));
  shown = { columns: [...columns.keys()].filter((index) => chosen(columns[index])) };
  shown.rows = rows.filter((row) => isShown(row, words));
  body.replaceChildren();
  drawHead();
  drawMore();
}

function openCell(cell) {
  const facts = cell.details.map((text, index) => [fields[index], texts[text]]).filter(([, text]) => text);
  for (const [text, isWeb] of cell.links.toReversed()) {
    const link = isWeb ? make("a", { href: texts[text], target: "_blank", rel: "noreferrer" }, texts[text]) : texts[text];
    facts.unshift(["Source", link]);
  }
  const block = (heading, id, text) => (text ? [make("h3", {}, heading), make("pre", { id, tabIndex: 0 }, text)] : []);
  $("cell-name").textContent = `${texts[cell.name]}: ${distinct([cell.word, cell.mark]).join(", ")}`;
  $("cell-body").replaceChildren(
    make("p", {}, texts[cell.title]),
    make("dl", {}, ...facts.flatMap(([name, value]) => [make("dt", {}, name), make("dd", {}, value)])),
    ...block("Rerun", "rerun", texts[cell.rerun]),
    ...block("Log", "log", texts[cell.log] || "No output was recorded."),
  );
  $("cell").showModal();
  $("cell").scrollTop = 0;
  $("log").scrollTo(0, $("log").scrollHeight);
}

// The grid is one stop for Tab, and arrow keys move within it.
function neighbour(button, key) {
  const step = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 }[key];
  if (!step) return null;
  const [place, row] = [button.closest("td").cellIndex, button.closest("tr")];
  const sideways = key === "ArrowLeft" || key === "ArrowRight";
  if (!sideways && row === body.lastElementChild) drawMore();
  const line = sideways ? [row] : [...body.rows].map((each) => each.cells[place]);
  const buttons = line.flatMap((part) => [...part.querySelectorAll("button")]);
  return buttons[buttons.indexOf(button) + step] ?? button;
}

body.addEventListener("keydown", (event) => {
  const next = !event.altKey && neighbour(event.target, event.key);
  if (!next) return;
  event.preventDefault();
  next.focus();
});
body.addEventListener("focusin", ({ target }) => {
  body.querySelector('[tabindex="0"]').tabIndex = -1;
  target.tabIndex = 0;
});
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === $("search") || $("cell").open) return;
  event.preventDefault();
  $("search").focus();
});
document.addEventListener("click", ({ target }) => {
  const { cell, operator } = target.closest("button")?.dataset ?? {};
  if (cell) openCell(cells[cell]);
  if (operator) {
    [$("operator").value, $("search").value, $("show").value] = [operator, "", ""];
    filter();
    $("operator").focus();
    $("grid-heading").scrollIntoView();
  }
});
$("more").addEventListener("click", drawMore);
$("filters").addEventListener("input", filter);

function offer(id, values) {
  $(id).append(...distinct(values).map((value) => new Option(value, value)));
  $(id).closest("label").hidden = $(id).length <= (id === "operator" ? 1 : 2);
}
offer("show", distinct(cells.flatMap((cell) => [cell.word, cell.mark, cell.verdict])).sort());
offer("toolchain", columns.map((column) => column.toolchain));
offer("target", columns.map((column) => column.target));
offer("operator", rows.flatMap((row) => row.operators).sort());
filter();
