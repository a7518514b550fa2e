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

controls.hidden = false;
controls.addEventListener("input", show);
controls.addEventListener("submit", (event) => event.preventDefault());
show();
