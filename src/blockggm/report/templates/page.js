// The filters live in the browser's history, so that Back and Reload restore them.
const FIRST_ROWS = 25;
const MOST_PRINTED = 2000;
const form = document.querySelector(".controls");
const fields = [...form.elements].filter((field) => field.name);
const [count, more] = ["count", "more"].map((id) => document.getElementById(id));
let state = {};

function describeFilters({ exact, variables }) {
  const label = (name) => form.elements[name].selectedOptions[0].text;
  const order = state.ascending ? "ascending" : "descending";
  return [
    variables && (exact === undefined ? `Names that contain “${state.variable}”` : `Of ${names[exact]}`),
    state.sign && label("sign"),
    state.q && `With q ≤ ${state.q}`,
    state.group && label("group"),
    state.sort ? `Sorted by ${headings[state.sort]}, ${order}` : "Strongest first",
  ].filter(Boolean);
}

function show(limit = state.limit ?? FIRST_ROWS) {
  const found = lookUp(state.variable ?? "");
  const edges = chosenEdges(state, found.variables);
  const shown = edges.slice(0, limit);
  const among = edges.length < weights.length ? ` that match, among ${weights.length.toLocaleString("en")}` : "";
  showVariable(state.variable, found);
  showEdges(shown, state);
  more.hidden = shown.length === edges.length;
  count.textContent = [
    `Showing ${shown.length.toLocaleString("en")} of ${counted(edges.length, "edge")}${among}`,
    ...describeFilters(found),
    more.hidden ? "" : "All are in edges.csv.",
  ].join(". ");
}

function update(changes) {
  state = { ...state, limit: FIRST_ROWS, ...changes };
  history.replaceState(state, "");
  show();
}

// A link within the page makes an entry without a state, which keeps the present one.
function restore(saved) {
  state = saved ?? state;
  for (const field of fields) field.value = state[field.name] ?? "";
  update({ limit: state.limit });
}

function choose(variable) {
  history.pushState(null, "");
  restore({ variable: names[variable] });
  form.scrollIntoView({ block: "start" });
}

async function copy(button) {
  const [, members] = sets.find(([number]) => number === button.dataset.set);
  try {
    await navigator.clipboard.writeText(members.map((variable) => names[variable]).join("\n"));
    button.textContent = "Copied";
  } catch {
    getSelection().selectAllChildren(button.parentNode.nextElementSibling);
    button.textContent = "Selected: copy with the keyboard";
  }
}

function sortBy(sort) {
  const smallFirst = isName(sort) || sort.endsWith("_value");
  update({ sort, ascending: state.sort === sort ? !state.ascending : smallFirst });
}

const clicks = {
  "svg a": (node) => choose(variableOf(node)),
  ".name": (button) => choose(button.value),
  "th button": (button) => sortBy(button.value),
  "[data-set]": copy,
  "#clear": () => restore({}),
  "#more": () => update({ limit: table.tBodies[0].rows.length + Math.min(3 * table.rows.length, 2000) }),
};
document.addEventListener("click", (event) => {
  for (const [selector, act] of Object.entries(clicks)) {
    const target = event.target.closest(selector);
    if (!target) continue;
    event.preventDefault();
    return void act(target);
  }
});
form.addEventListener("input", ({ target }) => update({ [target.name]: target.value }));
form.addEventListener("submit", (event) => event.preventDefault());
addEventListener("popstate", (event) => restore(event.state));
addEventListener("beforeprint", () => show(MOST_PRINTED));
addEventListener("afterprint", () => show());
restore(history.state);
