"use strict";
// The table. Only the rows in view are in the document, so that any number of edges stays quick.
const data = JSON.parse(document.getElementById("data").textContent);
const { names, headings, groupColumns, sets, setKind } = data;
const columns = new Map(data.columns);
const [sources, targets, weights] = ["source", "target", "weight"].map((key) => columns.get(key));
const table = document.querySelector("#edges table");
const collator = new Intl.Collator("en", { numeric: true });

const isName = (key) => key === "source" || key === "target";
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function nameButton(variable) {
  return element("button", { className: "name", value: variable }, names[variable]);
}

function format(value) {
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (typeof value !== "number") return value ?? "";
  if (value === 0) return "0";
  return Math.abs(value) < 1e-3 ? value.toExponential(1) : value.toPrecision(3);
}

function cell(key, value) {
  if (isName(key)) return element("td", {}, nameButton(value));
  const underflows = value === 0 && key.endsWith("_value");
  return element("td", { className: "value" }, underflows ? "<1e-300" : format(value));
}

function tests({ sign, q, group }, variables) {
  const [rule, place] = (group ?? "").split(" ");
  const own = columns.get(groupColumns[place]) ?? weights;
  const others = groupColumns.map((key) => columns.get(key)).filter((column) => column !== own);
  const flag = columns.get(rule);
  const qValues = columns.get("q_value");
  return [
    variables && ((edge) => variables.has(sources[edge]) || variables.has(targets[edge])),
    sign && ((edge) => own[edge] * sign > 0),
    q && ((edge) => qValues[edge] !== null && qValues[edge] <= Number(q)),
    group && (flag ? (edge) => flag[edge] : (edge) => own[edge] !== 0),
    rule === "only" && ((edge) => others.every((column) => column[edge] === 0)),
  ].filter(Boolean);
}

let nameRanks;
function rankNames() {
  if (nameRanks) return nameRanks;
  nameRanks = new Uint32Array(names.length);
  const order = [...names.keys()].sort((a, b) => collator.compare(names[a], names[b]));
  order.forEach((variable, rank) => (nameRanks[variable] = rank));
  return nameRanks;
}

function chosenEdges(state, variables) {
  const wanted = tests(state, variables);
  const edges = [...weights.keys()].filter((edge) => wanted.every((test) => test(edge)));
  if (!state.sort) return edges;
  const values = columns.get(state.sort);
  const ranks = isName(state.sort) && rankNames();
  const compare = ranks ? (a, b) => ranks[a] - ranks[b] : (a, b) => a - b;
  const direction = state.ascending ? 1 : -1;
  return edges.sort(
    (a, b) => (values[a] === null) - (values[b] === null) || direction * compare(values[a], values[b]),
  );
}

function showEdges(edges, { sort, ascending }) {
  const rows = edges.map((edge) =>
    element("tr", {}, ...data.columns.map(([key, values]) => cell(key, values[edge]))),
  );
  table.tBodies[0].replaceChildren(...rows);
  table.hidden = !rows.length;
  for (const header of table.tHead.rows[0].cells) {
    const order = ascending ? "ascending" : "descending";
    header.ariaSort = header.firstChild.value === sort ? order : null;
  }
}

for (const key of columns.keys()) {
  const button = element("button", { value: key, title: "Sort" }, headings[key]);
  const kind = isName(key) ? "" : key.includes(" in ") ? "value own" : "value";
  table.tHead.rows[0].append(element("th", { className: kind }, button));
}
