// An entry holds one text with its answer and its correction. The page shows the entry of the text that is in the
// fields, and no other, so a correction cannot be filed against the wrong text.

const $ = (selector) => document.querySelector(selector);
const element = (tag, properties) => Object.assign(document.createElement(tag), properties);

const LONE_FIELD = "Your text";
const SLOW_MS = 10_000;
const TIMEOUT_MS = 15_000; // for every request but the one for an answer, which may take minutes
const STORAGE_KEY = "gistline";

// What survives a reload. The browser drops it with the tab.

const state = { token: "", cells: {}, entries: [], ...restored() };
let health = { model: "", task: "summarize", columns: [], recording: false };
let asking = null; // the AbortController of the request for an answer
let correcting = false;

function restored() {
  try {
    return JSON.parse(sessionStorage.getItem(STORAGE_KEY));
  } catch {
    return null; // storage is turned off
  }
}

function save() {
  try {
    sessionStorage.setItem(STORAGE_KEY, JSON.stringify(state));
  } catch {
    // Storage is turned off or full, and the page works without it.
  }
}

// Entries

const fieldNames = () => (health.columns.length ? health.columns : [LONE_FIELD]);
const currentCells = () => Object.fromEntries(fieldNames().map((name) => [name, state.cells[name] ?? ""]));
const entryOf = (cells) => state.entries.find((entry) => JSON.stringify(entry.cells) === JSON.stringify(cells));
const currentEntry = () => entryOf(currentCells());

const evenlySpaced = (text) => text.trim().replace(/[^\S\n]+/g, " ");
const isSame = (one, other) => evenlySpaced(one) === evenlySpaced(other);
const lastKept = (entry) => entry.sent ?? entry.result.text;
const isUnsent = (entry) => !isSame(entry.draft, lastKept(entry));
const hasCorrection = (entry) => entry.sentIds.length > 0 || isUnsent(entry);

function addAnswer(cells, model, result) {
  const before = entryOf(cells);
  // `sentIds` names the answers to this text that may have a correction on the server.
  const entry = before && hasCorrection(before) ? before : { cells, draft: result.text, sent: null, sentIds: [] };
  Object.assign(entry, { model, result });
  state.entries = [...state.entries.filter((other) => other !== before && hasCorrection(other)), entry];
}

// The server

class Failure extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

async function call(method, route, { body, signal = AbortSignal.timeout(TIMEOUT_MS) } = {}) {
  const headers = { "Content-Type": "application/json" };
  // A header holds bytes, so the token goes as UTF-8, as curl sends it.
  if (state.token) headers.Authorization = `Bearer ${String.fromCharCode(...new TextEncoder().encode(state.token))}`;

  let response, text;
  try {
    response = await fetch(route, { method, headers, signal, body: JSON.stringify(body) });
    text = await response.text();
  } catch (error) {
    if (error.name === "AbortError") throw error;
    const cause = error.name === "TimeoutError" ? "is not answering" : "cannot be reached";
    throw new Failure(`The server ${cause}. Check that it is running, and try again. What you typed is still here.`);
  }

  const reply = parsed(text);
  if (response.status === 401) {
    $("#login").hidden = false;
    throw new Failure(state.token ? "That is not the server's token." : "Enter the server's token.", 401);
  }
  if (response.ok && reply) return reply;
  if (reply?.error_code) throw new Failure(reply.message, response.status);
  throw new Failure(`A proxy answered in the server's place (status ${response.status}). The server may be down or starting. Try again in a moment.`);
}

function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return null;
  }
}

// A server may have been restarted with another model since the page was opened.
async function refreshHealth(options) {
  const columns = String(health.columns);
  health = await call("GET", "health", options);
  if (String(health.columns) !== columns) showFields();
}

// What is shown

function say(form, text, className = "") {
  const status = $(`${form} output`);
  status.className = className;
  if (status.textContent !== text) status.textContent = text; // or a screen reader repeats it at every key
}

function sayFailure(form, error) {
  say(form, error.message, "failed");
  if (error.status === 401) $("#token").focus();
}

function showFields() {
  const rows = fieldNames().length === 1 ? 9 : 4;
  const labels = Object.entries(currentCells()).map(([name, value]) => {
    const label = element("label", { textContent: name });
    label.append(element("textarea", { name, value, rows, dir: "auto" }));
    return label;
  });
  $("#fields").replaceChildren(...labels);
}

function render() {
  save();
  const entry = currentEntry();
  $("#model").textContent = entry?.model ?? health.model;
  $("#submit").textContent = { translate: "Translate", mlm: "Fill each [MASK]" }[health.task] ?? "Summarize";
  // A button that is really disabled loses the focus.
  $("#submit").ariaDisabled = String(asking !== null);
  $("#cancel").hidden = $("progress").hidden = asking === null;
  $("#result").hidden = !entry;
  if (entry) {
    showAnswer(entry.result);
    showCorrection(entry);
  }
  const others = state.entries.filter((other) => other !== entry && hasCorrection(other));
  $("#others").hidden = others.length === 0;
  $("#others ul").replaceChildren(...others.reverse().map(listItem));
}

function showAnswer(result) {
  const byFallback = result.answered_by === "fallback";
  $("#heading").textContent = byFallback ? "Answer of the fallback LLM" : result.withheld ? "No answer" : "Answer";
  const whose = result.withheld ? "Confidence of the withheld answer" : "Confidence";
  const threshold = health.guard ? `; the guard needs ${health.guard.threshold}` : "";
  $("#confidence").textContent = `${whose}: ${result.confidence} of 100${threshold}`;
  $("#answer").replaceChildren(...marked(result));
  $("#notes").textContent = result.warnings.join("\n");
  $("#checked").textContent = result.answered_by ? whatWasChecked(result) : "";
}

function whatWasChecked(result) {
  if (health.task !== "summarize") return "This answer has not been checked. Read it against your text.";
  if (result.unsupported.length) return "What is marked is not in your text. Other mistakes may be unmarked.";
  if (health.guard?.judge && !result.withheld) return "The guard's judge has read this answer against your text. It may still be wrong.";
  return "This answer may still be wrong: only its numbers, dates and names were looked for in your text. Its meaning has not been checked.";
}

function marked({ text, unsupported_at: spans }) {
  const characters = Array.from(text); // the server counts code points
  const between = (start, end) => characters.slice(start, end).join("");
  const pieces = spans.flatMap(([start, end], at) => [
    between(spans[at - 1]?.[1] ?? 0, start),
    element("mark", { textContent: between(start, end) }),
  ]);
  return [...pieces, between(spans.at(-1)?.[1] ?? 0)];
}

function showCorrection(entry) {
  let obstacle = "";
  if (entry.result.id === null) obstacle = "The server could not record this answer, so it takes no correction.";
  else if (!health.recording) obstacle = "To take corrections here, start the server with --record DIR.";
  $("#unrecorded").textContent = hasCorrection(entry) ? "" : obstacle;
  $("#correct").hidden = Boolean(obstacle) && !hasCorrection(entry);

  if ($("#target").value !== entry.draft) $("#target").value = entry.draft;
  $("#send").ariaDisabled = $("#undo").ariaDisabled = String(correcting);
  $("#undo").hidden = entry.sentIds.length === 0;
  $("#discard").hidden = !isUnsent(entry);
  if (correcting) say("#correct", "Sending…");
  else if (isUnsent(entry)) say("#correct", "These changes have not been sent.");
  else if (entry.sent !== null) say("#correct", "Thank you. It is kept for the next training.", "kept");
  else say("#correct", "");
}

function listItem(entry) {
  const text = Object.values(entry.cells).join(" ").slice(0, 200);
  const open = element("button", { textContent: "Open", className: "plain", onclick: () => openEntry(entry) });
  const item = element("li");
  item.append(element("span", { textContent: text, dir: "auto" }), element("b", { textContent: isUnsent(entry) ? "Not sent" : "Sent" }), open);
  return item;
}

// What the user does

function openEntry(entry) {
  const isUnanswered = !currentEntry() && Object.values(currentCells()).some((text) => text.trim());
  if (isUnanswered && !confirm("Replace the text above, which has no answer yet?")) return;
  state.cells = { ...entry.cells };
  showFields();
  say("#ask", "");
  render();
  $("#target").focus();
}

async function ask() {
  if (asking) return;
  const cells = currentCells();
  if (!Object.values(cells).some((text) => text.trim())) {
    say("#ask", "There is no text yet. Type or paste one.", "failed");
    $("#fields textarea").focus();
    return;
  }

  asking = new AbortController();
  const { signal } = asking;
  say("#ask", "Working…");
  const slow = setTimeout(say, SLOW_MS, "#ask", "No answer yet. A long text takes a while, or the server may be stuck. You can wait, or cancel.");
  render();
  try {
    await refreshHealth({ signal: AbortSignal.any([signal, AbortSignal.timeout(TIMEOUT_MS)]) });
    const input = cells[LONE_FIELD] ?? cells;
    const { model, results: [result] } = await call("POST", "predict", { body: { inputs: [input] }, signal });
    addAnswer(cells, model, result);
    sayIfStale();
  } catch (error) {
    if (signal.aborted) say("#ask", "Cancelled.");
    else sayFailure("#ask", error);
  }
  clearTimeout(slow);
  asking = null;

  if (document.activeElement === $("#cancel")) $("#submit").focus();
  render();
  if (!$("#ask output").textContent && document.activeElement === $("#submit")) $("#result").focus();
}

function sayIfStale() {
  const isStale = state.entries.length > 0 && !currentEntry();
  say("#ask", isStale ? `The text has changed, so the last answer is out of date. Press ${$("#submit").textContent}.` : "");
}

// Runs a request that changes the current entry's correction. The user may move on to another text meanwhile.
async function changeCorrection(change) {
  const entry = currentEntry();
  if (correcting || !entry) return;
  correcting = true;
  render();
  let notice, failure;
  try {
    notice = await change(entry);
  } catch (error) {
    failure = error;
  }
  correcting = false;
  render();
  if (failure) sayFailure(entry === currentEntry() ? "#correct" : "#ask", failure);
  else if (notice && entry === currentEntry()) say("#correct", notice);
}

async function send(entry) {
  const { draft: target, result } = entry;
  if (!target.trim()) throw new Failure("The correction is blank. Write what the answer should have been.");
  if (isSame(target, result.text)) throw new Failure(`This is the ${result.answered_by}'s own answer. Change it, and then send it.`);
  if (!isUnsent(entry)) return;
  if (result.id === null) throw new Failure("The server could not record this answer. Ask for the answer again, and then send your correction.");

  const earlierIds = entry.sentIds;
  entry.sentIds = [...new Set([...earlierIds, result.id])]; // it may arrive even if the reply is lost
  try {
    await call("POST", "feedback", { body: { id: result.id, target } });
  } catch (error) {
    if (error.status) entry.sentIds = earlierIds;
    if (error.status === 404) error.message = "The server no longer has this answer. Ask for the answer again, and then send your correction.";
    throw error;
  }
  entry.sent = target;
}

async function undo(entry) {
  let wasFound = false;
  for (const id of entry.sentIds) {
    try {
      await call("DELETE", `feedback/${id}`);
      wasFound = true;
    } catch (error) {
      if (error.status !== 404) throw error;
    }
  }
  if (entry.sent && !wasFound) {
    throw new Failure("The server does not have this correction. It is undone already, or lies in a folder that the server used before.");
  }
  Object.assign(entry, { sent: null, sentIds: [] });
  if (entry === currentEntry()) $("#target").focus();
  return "The correction is undone, and no later training will read it.";
}

function onSubmit(form, action) {
  $(form).onsubmit = (event) => {
    event.preventDefault();
    action();
  };
  $(form).onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) action();
  };
}

onSubmit("#ask", ask);
onSubmit("#correct", () => changeCorrection(send));
$("#undo").onclick = () => changeCorrection(undo);
$("#cancel").onclick = () => asking?.abort();
$("#discard").onclick = () => {
  currentEntry().draft = lastKept(currentEntry());
  $("#target").focus();
  render();
};
$("#target").oninput = ({ target }) => {
  currentEntry().draft = target.value;
  render();
};
$("#fields").oninput = ({ target }) => {
  state.cells[target.name] = target.value;
  if (!asking) sayIfStale();
  render();
};
$("#token").oninput = ({ target }) => {
  state.token = target.value.trim();
  save();
};

$("#token").value = state.token;
$("#login").hidden = !state.token;
showFields();
render();
try {
  await refreshHealth();
  render();
  await call("GET", "v1/models"); // shows the token's box, if the server wants one
} catch (error) {
  if (error.status !== 401) sayFailure("#ask", error);
}
