const $ = (selector) => document.querySelector(selector);
const all = (selector) => [...document.querySelectorAll(selector)];
const element = (tag, properties) => Object.assign(document.createElement(tag), properties);
const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const ANSWERS = { right: "right", wrong: "wrong", first: "A is better", second: "B is better", tie: "tie" };

let state; // what the server sent last
let isBusy = false;
let markInView = -1;

// The id lets a reviewer come back to the same row, and undo earlier votes. It names nobody.
const randomBytes = crypto.getRandomValues(new Uint8Array(16));
localStorage.reviewer ??= Array.from(randomBytes, (byte) => byte.toString(16).padStart(2, "0")).join("");

// Talking to the server

async function send(route, fields) {
  if (isBusy) return;
  isBusy = document.body.classList.toggle("busy", true);
  $("#error").textContent = "";
  try {
    state = await post(route, fields);
    show();
  } catch (error) {
    const cause = error instanceof TypeError ? "The server cannot be reached." : error.message;
    $("#error").textContent = route === "vote" ? `${cause} Your vote may not be saved. Try again.` : cause;
  } finally {
    isBusy = document.body.classList.toggle("busy", false);
  }
}

async function post(route, fields) {
  const headers = { "Content-Type": "application/json" };
  // A header holds bytes, so the token goes as UTF-8, as curl sends it.
  if (sessionStorage.token) headers.Authorization = `Bearer ${String.fromCharCode(...new TextEncoder().encode(sessionStorage.token))}`;
  const body = JSON.stringify({ reviewer: localStorage.reviewer, ...fields });
  const response = await fetch(route, { method: "POST", headers, body });
  const reply = await response.json().catch(() => ({ message: `The server answered with error ${response.status}.` }));

  $("#login").hidden = response.status !== 401;
  if (response.status === 401) {
    $("#token").focus();
    throw new Error(sessionStorage.token ? reply.message : "Enter the token. Whoever started the review has it.");
  }
  if (!response.ok) throw new Error(reply.message);
  return reply;
}

// Showing its state

function show() {
  const { row, last, progress } = state;
  document.body.classList.toggle("comparing", state.is_comparison);
  showProgress(progress);
  $("#last").textContent = last ? describeVote(last) : "Each vote is saved at once. You can stop and come back.";
  $("#undo").hidden = !last;
  $("#row").hidden = $("#answers").hidden = !row;
  if (row) showRow(row);
  $(row ? "#task" : "#result").focus({ preventScroll: true });
  scrollTo(0, 0);
}

function showProgress({ votes, more, is_fixed: isFixed, rows_left: rowsLeft, result, outcome }) {
  let outlook = `About ${plural(more, "more vote")} would settle the question.`;
  if (outcome) outlook = "The review has ended.";
  else if (!more) outlook = "That settles the question.";
  else if (isFixed && more === 1) outlook = "The next vote is the last, and the decision that follows is final.";
  else if (isFixed) outlook = `The review needs ${more} more.`;
  else if (!rowsLeft) outlook += " No texts are left.";
  else if (more > rowsLeft) outlook += ` Texts left: ${rowsLeft}.`;
  $("#progress").textContent = `${plural(votes, "vote")} so far. ${outlook}`;
  Object.assign($("progress"), { hidden: false, max: votes + Math.min(more, rowsLeft), value: votes });

  $("#result").hidden = !result && !outcome;
  $("#result-title").textContent = rowsLeft ? "That is enough. You can stop, or go on." : "There is nothing left to judge. Thank you!";
  if (outcome && rowsLeft) $("#result-title").textContent = "The decision is made, and no vote changes it now.";
  $("#result-text").textContent = outcome ?? result;
}

function describeVote({ answer, incomplete, checks }) {
  const sentences = [`Saved your last vote: ${ANSWERS[answer]}${incomplete ? ", with something missing" : ""}.`];
  if (checks && checks.doubted !== null) {
    const agreement = checks.doubted === (answer === "wrong") ? "agreed" : "disagreed";
    sentences.push(`The automatic judge ${agreement}.`);
  }
  if (checks?.unsupported.length) sentences.push(`Not found in that text: ${checks.unsupported.join(", ")}.`);
  return sentences.join(" ");
}

function showRow({ summaries, source }) {
  const titles = summaries.length === 1 ? ["Summary"] : ["Summary A", "Summary B"];
  $("#summaries").replaceChildren(...summaries.map((sentences, side) => summaryCard(titles[side], sentences)));
  $("#source").replaceChildren(...source.map(({ text, sentences }) => (
    sentences.length ? element("mark", { textContent: text, sentences }) : text
  )));
  $("#source").scrollTop = 0;
  $("#incomplete").checked = false;
  $("#next-mark").hidden = !$("mark");
  chooseSentence(null);
}

function summaryCard(title, sentences) {
  const text = element("p", { dir: "auto" });
  text.append(...sentences.map(sentenceButton));
  if (!sentences.length) text.append(element("i", { textContent: "(It is empty.)" }));
  const card = element("div", { className: "card" });
  card.append(element("h3", { textContent: title }), text);
  return card;
}

// A real button would not wrap as a sentence does.
function sentenceButton({ number, text }) {
  const button = element("span", { textContent: text, role: "button", tabIndex: 0, number });
  button.onclick = () => chooseSentence(button.ariaPressed === "true" ? null : number);
  button.onkeydown = (event) => {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    button.click();
  };
  return button;
}

// The evidence

function chooseSentence(number) {
  for (const button of all("#summaries [role=button]")) button.ariaPressed = String(button.number === number);
  for (const mark of all("mark")) mark.classList.toggle("chosen", mark.sentences.includes(number));
  const chosen = all("mark.chosen");
  markInView = -1;
  if (number === null) {
    $("#marks").textContent = "The marked passages share words with a summary, which does not prove it right. Choose a sentence to see its passages.";
  } else if (chosen.length) {
    $("#marks").textContent = `Underlined: ${plural(chosen.length, "passage")} with words of that sentence.`;
    scrollToNextMark();
  } else {
    $("#marks").textContent = "No passage shares a word with that sentence.";
  }
}

function scrollToNextMark() {
  const marks = all($("mark.chosen") ? "mark.chosen" : "mark");
  markInView = (markInView + 1) % marks.length;
  $("#source").scrollTop = marks[markInView].offsetTop - 48;
  marks[markInView].scrollIntoView({ block: "nearest" });
}

// The controls

for (const button of all("[data-answer]")) {
  button.onclick = (event) => {
    if (event.detail > 1) return; // the second half of a double click would judge a row that nobody has read
    send("vote", { row: state.row.id, answer: button.dataset.answer, incomplete: $("#incomplete").checked });
  };
}

$("#undo").onclick = async () => {
  const { row, incomplete } = state.last;
  await send("undo", { row });
  if (state.row?.id === row) $("#incomplete").checked = incomplete;
};

$("#next-mark").onclick = () => {
  scrollToNextMark();
  $("#source").focus({ preventScroll: true }); // so that the arrow keys scroll the text
};

$("#login").onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.token = $("#token").value.trim();
  send("next");
};

document.onkeydown = (event) => {
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey || event.target === $("#token")) return;
  const hasKey = (control) => control.ariaKeyShortcuts === event.key.toUpperCase();
  const control = all("[aria-keyshortcuts]").find((one) => hasKey(one) && one.offsetParent);
  if (!control) return;
  event.preventDefault();
  control.click();
};

// A link may bring the token after its #, which is never sent to a server.
const linkedToken = new URLSearchParams(location.hash.slice(1)).get("token");
if (linkedToken) {
  sessionStorage.token = linkedToken;
  history.replaceState(null, "", location.pathname);
}
send("next");
