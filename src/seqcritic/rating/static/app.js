"use strict";

const ASK = {
  goodness: (photo) => photo ? "Is this a good caption for the photo?" : "Is this a good output for the text above?",
  informativeness: () => "Which tells you more that is useful?",
  correctness: (photo) => `Which is more correct about the ${photo ? "photo" : "text above"}?`,
  fluency: () => "Which reads better?",
};
// [label, answer, keys]
const SINGLE = [["Not good", 0, ["1", "n", "ArrowLeft"]], ["Good", 1, ["2", "y", "ArrowRight"]]];
const PAIR = [["A", -1, ["1", "a", "ArrowLeft"]], ["Equal", 0, ["2", "e", "ArrowDown"]], ["B", 1, ["3", "b", "ArrowRight"]]];
// Nobody reads an item this fast, so input this soon is the second half of a double click.
const SETTLE_MS = 300;

const $ = (id) => document.getElementById(id);
const make = (tag, text = "") => Object.assign(document.createElement(tag), { textContent: text });
let state, answers = [], readyAt = Infinity, preloaded = [];

const choices = () => (state.questions.length > 1 ? PAIR : SINGLE);
const ready = () => performance.now() >= readyAt;

function tell(message) {
  $("message").textContent = message;
  $("message").hidden = !message;
}

async function send(path, body) {
  readyAt = Infinity;
  document.body.dataset.ready = "no";
  const options = body && { method: "POST", body: JSON.stringify(body) };
  // The server counts a repeated request once, so it is safe to go on trying.
  for (;;) {
    try {
      const response = await fetch(path, { ...options, signal: AbortSignal.timeout(10000) });
      if (response.status === 404) return tell("This link is not part of the study. Ask for yours again.");
      if (!response.ok && response.status !== 409) throw new Error(response.statusText);
      state = await response.json();
      await show();
      return tell(response.ok ? "" : "That one was answered in another window. Here is the next.");
    } catch {
      tell(`${body ? "Not saved yet. " : ""}Waiting for the server; keep this page open.`);
      await new Promise((resume) => setTimeout(resume, 1500));
    }
  }
}

async function show() {
  const turn = state.turns[0];
  const photo = turn?.source === null;
  preloaded = state.turns.filter((t) => t.source === null).map((t) => Object.assign(new Image(), { src: `photo/${t.position}` }));
  if (photo) await preloaded[0].decode(); // A text is never shown beside the photo before it.
  answers = [];
  Object.assign($("bar"), { value: state.done, max: state.total || 1 });
  $("count").textContent = `${state.done} of ${state.total} done`;
  $("work").hidden = !turn;
  $("finished").hidden = Boolean(turn);
  if (turn) {
    $("photo").hidden = !photo;
    $("source").hidden = photo;
    $("source").textContent = turn.source;
    if (photo) $("photo").src = preloaded[0].src;
    $("texts").replaceChildren(...turn.texts.map((text, side) => {
      const shown = Object.assign(make("p", text), { dir: "auto" });
      if (turn.texts.length > 1) shown.dataset.side = "AB"[side];
      return shown;
    }));
  }
  drawQuestions();
  readyAt = performance.now() + SETTLE_MS;
  setTimeout(() => { if (readyAt < Infinity) document.body.dataset.ready = "yes"; }, SETTLE_MS + 5);
}

const unanswered = () => state.questions.findIndex((_, number) => answers[number] === undefined);

function drawQuestions() {
  $("undo").disabled = !state.done && !answers.length;
  $("questions").replaceChildren(...state.questions.map((question, number) => {
    const row = make("div");
    row.className = number === unanswered() ? "question current" : "question";
    row.append(make("span", ASK[question](state.turns[0]?.source === null)));
    for (const [label, answer, keys] of choices()) {
      const button = make("button", `${label} `);
      button.append(make("kbd", keys[0]));
      button.setAttribute("aria-pressed", answers[number] === answer);
      button.onclick = () => choose(number, answer);
      row.append(button);
    }
    return row;
  }));
}

function choose(number, answer) {
  if (!ready() || !state.turns.length) return;
  answers[number] = answer;
  drawQuestions();
  if (unanswered() < 0) send("answer", { position: state.turns[0].position, answers });
}

function undo() {
  if (!ready()) return;
  if (answers.length) {
    answers.pop();
    while (answers.length && answers.at(-1) === undefined) answers.pop();
    drawQuestions();
  } else if (state.done) {
    send("undo", { position: state.done - 1 });
  }
}

$("undo").onclick = undo;
addEventListener("keydown", (event) => {
  if (!state || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  const key = event.key.length > 1 ? event.key : event.key.toLowerCase();
  const choice = choices().find(([, , keys]) => keys.includes(key));
  if (choice) choose(unanswered(), choice[1]);
  else if (key === "u" || key === "Backspace") undo();
  else return;
  event.preventDefault();
});
send("state");
