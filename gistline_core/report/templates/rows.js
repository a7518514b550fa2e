const [controls, search, sort, order, count, list] = ["controls", "search", "sort", "order", "count", "list"].map(
  (id) => document.getElementById(id),
);
const rows = [...list.children].map((element) => ({
  element,
  text: element.textContent.toLowerCase(),
  scores: JSON.parse(element.dataset.scores),
}));

function show() {
  const key = (row) => (row.scores[sort.value] ?? Infinity * order.value) * order.value; // unscored rows go last
  const found = rows.filter((row) => row.text.includes(search.value.trim().toLowerCase()));
  if (sort.value) found.sort((one, other) => key(one) - key(other) || 0);
  list.replaceChildren(...found.map((row) => row.element));
  count.value = `${found.length} of ${rows.length}`;
  order.disabled = !sort.value;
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

controls.hidden = false;
controls.addEventListener("input", show);
controls.addEventListener("submit", (event) => event.preventDefault());
show();
