const [controls, search, sort, order, count, list] = ["controls", "search", "sort", "order", "count", "list"].map(
  (id) => document.getElementById(id),
);
const plain = (text) => text.normalize("NFKC").toLowerCase();
const rows = [...list.children].map((element) => ({
  element,
  text: plain([...element.querySelectorAll(".text, .cell")].map(ownText).join("\n")),
  scores: JSON.parse(element.dataset.scores),
  sortedBy: element.querySelector("output"),
}));

// The data's text in an element, without the page's notes on what it leaves out.
function ownText(element) {
  return [...element.childNodes].map((node) => (node.className === "gap" ? "\n" : node.textContent)).join("");
}

function show() {
  const key = (row) => (row.scores[sort.value] ?? Infinity * order.value) * order.value; // unscored rows go last
  const words = plain(search.value).split(/\s+/);
  const found = rows.filter((row) => words.every((word) => row.text.includes(word)));
  if (sort.value) found.sort((one, other) => key(one) - key(other) || 0);
  for (const row of found) {
    const value = row.scores[sort.value]?.toFixed(Math.abs(row.scores[sort.value]) < 1 ? 2 : 1) ?? "not measured";
    row.sortedBy.value = sort.value ? `${sort.selectedOptions[0].text}: ${value}` : "";
  }
  list.replaceChildren(...found.map((row) => row.element));
  count.value = `${found.length} of ${rows.length}`;
  order.hidden = !sort.value;
}

// Scrolls a row's source to the passage that starts at this offset. The marking itself needs no script.
function reveal(row, start) {
  const source = row.querySelector(".source .text");
  const passage = source.querySelector(`[data-start="${start}"]`);
  if (!passage) return;
  source.scrollTop = passage.offsetTop - (source.clientHeight - passage.offsetHeight) / 2;
  passage.scrollIntoView({ block: "nearest" });
}

list.addEventListener("click", ({ target }) => {
  // The arrow keys click a radio button too.
  if (target.matches("input")) reveal(target.closest("article"), target.value);
  if (target.matches(".passages span")) reveal(target.closest("article"), target.dataset.start);
});

// A browser restores a form after Back at a time of its own, and sends no event. So the page keeps the state itself.
const fields = [search, sort, order];
history.state?.forEach((value, index) => (fields[index].value = value));
controls.hidden = false;
controls.addEventListener("input", () => {
  show();
  history.replaceState(fields.map((field) => field.value), "");
});
controls.addEventListener("submit", (event) => event.preventDefault());
show();
