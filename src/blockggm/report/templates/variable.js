// Looking up one variable.
const MOST_NAMED = 100;
const folded = names.map((name) => name.toLowerCase());
const panel = document.getElementById("variable");

// A name as it is spelt, or else in another case, or else every name that contains the text.
function lookUp(typed) {
  const text = typed.trim().toLowerCase();
  if (!text) return {};
  const similar = [...folded.keys()].filter((variable) => folded[variable].includes(text));
  const alike = similar.filter((variable) => folded[variable].trim() === text);
  const spelt = alike.find((variable) => names[variable].trim() === typed.trim());
  const exact = spelt ?? (alike.length === 1 ? alike[0] : undefined);
  return { exact, variables: new Set(exact === undefined ? similar : [exact]) };
}

function listed(items, make) {
  const nodes = items.slice(0, MOST_NAMED).flatMap((item) => [", ", make(item)]).slice(1);
  const rest = items.length - MOST_NAMED;
  return [...nodes, rest > 0 ? ` and ${rest.toLocaleString("en")} more.` : "."];
}

function describeVariable(variable) {
  const neighbours = [...weights.keys()]
    .filter((edge) => sources[edge] === variable || targets[edge] === variable)
    .map((edge) => sources[edge] + targets[edge] - variable);
  const own = sets.filter(([, members]) => members.includes(variable));
  const link = ([number]) => element("a", { href: `#${setKind}-${number}` }, `${setKind} ${number}`);
  const edges = neighbours.length
    ? [` has ${counted(neighbours.length, "neighbour")}: `, ...listed(neighbours, nameButton)]
    : [" has no edges."];
  const memberships = own.length ? ["It is in ", ...listed(own, link)] : [`It is in no ${setKind}.`];
  return [[element("strong", {}, names[variable]), ...edges], ...(sets.length ? [memberships] : [])];
}

function describeUnknown(typed, similar) {
  const others = similar.length ? [" These contain it: ", ...listed(similar, nameButton)] : [];
  return [[`No variable is named “${typed.trim()}”.`, ...others]];
}

function showVariable(typed, { exact, variables }) {
  for (const node of document.querySelectorAll("svg a")) {
    node.classList.toggle("chosen", variableOf(node) === exact);
  }
  panel.hidden = !variables;
  if (!variables) return;
  const lines = exact === undefined ? describeUnknown(typed, [...variables]) : describeVariable(exact);
  panel.replaceChildren(...lines.map((line) => element("p", {}, ...line)));
}

function variableOf(node) {
  return Number(node.href.baseVal.split("-")[1]);
}

for (const node of document.querySelectorAll("svg a")) {
  const title = document.createElementNS(node.namespaceURI, "title");
  title.textContent = names[variableOf(node)];
  node.append(title);
  node.setAttribute("tabindex", -1);
}
