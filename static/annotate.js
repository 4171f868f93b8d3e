// Keys, drafts, timing and sending without a reload. The annotator's form works without any of it.

const $ = (selector) => document.querySelector(selector);
const $$ = (selector, within = document) => [...within.querySelectorAll(selector)];

// Storage can be blocked, and nothing here depends on it.
function stored(key, value) {
  try {
    if (value === undefined) return JSON.parse(sessionStorage.getItem(key));
    sessionStorage.setItem(key, JSON.stringify(value));
  } catch {}
  return null;
}

const settings = { keys: true, diff: false, ...stored("settings") };
let form, questions, current, inView, since;
// The AbortController of the submission in progress, and whether this form was submitted before.
let submission, wasSubmitted, requestInFlight;
// Whether the save button has the focus only because the last question was answered.
let isSaveAutofocused = false;

// Time and drafts

function tick() {
  const now = performance.now();
  if (since !== null) inView += (now - since) / 1000;
  since = document.hidden ? null : now;
}

const isLive = () => Boolean(form) && "live" in form.dataset;
const getFields = () => $$(":checked, textarea", form).map((field) => [field.name, field.value]);

// A revision has its own draft, so that Undo keeps the half-made answer to the current item.
const DRAFT_KINDS = ["answer", "revision"];
const getDraftKind = () => (form?.elements.revise ? "revision" : "answer");
const getDraftKey = (kind = getDraftKind()) => `${kind} ${location.pathname}`;
let initialFields;

// `body` is the request that holds these fields, while the server has not acknowledged it.
function saveDraft(body) {
  if (!isLive()) return;
  tick();
  const fields = getFields();
  const isEdited = JSON.stringify(fields) !== initialFields;
  stored(getDraftKey(), { turn: form.elements.turn.value, fields, inView, isEdited, wasSubmitted, body });
}

function restoreDraft() {
  const draft = stored(getDraftKey());
  if (draft?.turn !== form.elements.turn.value) return;
  ({ inView, wasSubmitted } = draft);
  for (const [name, value] of draft.fields) {
    for (const field of $$(`[name="${name}"]`, form)) {
      if (field.type === "radio") field.checked = field.value === value;
      else field.value = value;
      if (field.type === "textarea" && value) field.closest("details").open = true;
    }
  }
  if (draft.isEdited && (wasSubmitted || form.elements.revise)) showSaveStatus("changed");
}

// A draft of an item that is not on screen is sent if it was submitted, and otherwise reported.
function resolveOtherDrafts(canResend) {
  if ($(".preview")) return;
  for (const kind of DRAFT_KINDS) {
    const key = getDraftKey(kind);
    const draft = stored(key);
    const isOnScreen = kind === getDraftKind() && draft?.turn === form?.elements.turn.value;
    const isBehindRevision = kind === "answer" && getDraftKind() === "revision";
    if (!draft || isOnScreen || isBehindRevision) continue;
    if (draft.body && canResend) {
      send(new URLSearchParams(draft.body), key);
      return;
    }
    const notice = $("[data-lost-draft]");
    // The item comes back after a pause or new terms, and its draft with it.
    if (!notice || $("[data-paused]")) continue;
    if (draft.isEdited) {
      const texts = draft.fields.filter(([name, value]) => value && ["comment", "reason"].includes(name));
      notice.querySelector("blockquote").textContent = texts.map(([, value]) => value).join("\n\n");
      notice.hidden = false;
      // A reload would otherwise restore the previous item's scroll position, past this notice.
      history.scrollRestoration = "manual";
      scrollTo(0, 0);
    }
    stored(key, null);
  }
}

function showSaveStatus(status) {
  for (const element of $$("[data-status]")) element.hidden = element.dataset.status !== status;
}

// An edit cancels a submission in progress, which no longer holds what is on screen.
function handleEdit() {
  if (submission) {
    submission.abort();
    submission = null;
    if (form) form.ariaBusy = null;
  }
  if (wasSubmitted) showSaveStatus("changed");
  saveDraft();
}

// Moving among the questions

const unanswered = (question) => !question.querySelector(":checked");

function makeCurrent(question) {
  current?.classList.remove("current");
  current = question;
  current?.classList.add("current");
}

function focus(element) {
  // Beside the texts the questions are always in view; below them, on a phone, they are not.
  element.focus({ preventScroll: true });
  element.scrollIntoView({ block: "nearest" });
}

function moveOn() {
  const following = questions[questions.indexOf(current) + 1] ?? questions.find(unanswered);
  // The question takes the focus, not its first option: a ring around A would be a nudge.
  focus(following ?? $(".save"));
  isSaveAutofocused = !following;
}

// Words that only one of the two responses has

function words(response) {
  const found = [];
  for (const prose of $$(".prose", response)) {
    const walker = document.createTreeWalker(prose, NodeFilter.SHOW_TEXT);
    while (walker.nextNode()) {
      for (const { segment, index } of new Intl.Segmenter(undefined, { granularity: "word" }).segment(walker.currentNode.data)) {
        if (segment.trim()) found.push({ text: segment, node: walker.currentNode, index });
      }
    }
  }
  return found;
}

function unshared(a, b) {
  if (a.length * b.length > 25e6) {
    const [inA, inB] = [a, b].map((side) => new Set(side.map((word) => word.text)));
    return [...a.filter((word) => !inB.has(word.text)), ...b.filter((word) => !inA.has(word.text))];
  }
  // The longest common subsequence, from each pair of places to the end.
  const longest = Array.from({ length: a.length + 1 }, () => new Uint16Array(b.length + 1));
  for (let i = a.length - 1; i >= 0; i--) {
    for (let j = b.length - 1; j >= 0; j--) {
      longest[i][j] = a[i].text === b[j].text ? longest[i + 1][j + 1] + 1 : Math.max(longest[i + 1][j], longest[i][j + 1]);
    }
  }
  const rest = [];
  let [i, j] = [0, 0];
  while (i < a.length && j < b.length) {
    if (a[i].text === b[j].text) [i, j] = [i + 1, j + 1];
    else rest.push(longest[i + 1][j] >= longest[i][j + 1] ? a[i++] : b[j++]);
  }
  return [...rest, ...a.slice(i), ...b.slice(j)];
}

function applySettings() {
  document.body.classList.toggle("keys", settings.keys);
  for (const button of $$("[data-toggle]")) button.ariaPressed = settings[button.dataset.toggle];
  if (!CSS.highlights) return $('[data-toggle="diff"]')?.remove();
  const sides = $$(".response");
  const marked = new Highlight();
  for (const { text, node, index } of settings.diff && sides.length === 2 ? unshared(...sides.map(words)) : []) {
    marked.add(new StaticRange({ startContainer: node, startOffset: index, endContainer: node, endOffset: index + text.length }));
  }
  CSS.highlights.set("differs", marked);
}

// Sending

// Resolves to the server's response, or to null once `signal` is aborted.
async function postUntilAnswered(body, signal) {
  // Sending a turn twice stores it once, so it is safe to try until the server answers.
  for (let delay = 500; !signal.aborted; delay = Math.min(delay * 2, 8000)) {
    try {
      // A request in flight is left to finish, so that it cannot overtake its replacement.
      const options = { method: "POST", body, headers: { "X-Requested-With": "fetch" }, signal: AbortSignal.timeout(30000) };
      const response = await (requestInFlight = fetch(location.pathname, options));
      if (response.status < 500) return { status: response.status, html: await response.text() };
    } catch {}
    if (signal.aborted) break;
    showSaveStatus("offline");
    await new Promise((resolve) => setTimeout(resolve, delay));
  }
  return null;
}

async function send(body, draftKey) {
  submission?.abort();
  const { signal } = (submission = new AbortController());
  await Promise.allSettled([requestInFlight]);
  const response = await postUntilAnswered(body, signal);
  if (signal.aborted) return;
  const page = new DOMParser().parseFromString(response.html, "text/html");
  // After an error page the draft is kept, for when the item is loaded again.
  if (response.status === 200 || page.querySelector(".ballot")) stored(draftKey, null);
  document.title = page.title;
  $("main").replaceWith(page.querySelector("main") ?? page.body.textContent);
  history.replaceState(null, "", location.pathname);
  scrollTo(0, 0);
  $("main").tabIndex = -1;
  $("main").focus({ preventScroll: true });
  start(false);
}

function submit(event) {
  if (event.target !== form || !isLive()) return;
  event.preventDefault();
  const body = new URLSearchParams(new FormData(form, event.submitter));
  // An earlier submission may have been stored although its response was lost.
  if (wasSubmitted) body.set("revise", "1");
  wasSubmitted = true;
  tick();
  body.set("seconds", inView.toFixed(1));
  saveDraft(body.toString());
  form.ariaBusy = true;
  showSaveStatus(null);
  $(".error[data-reveal]")?.remove();
  send(body, getDraftKey());
}

function start(isPageLoad) {
  form = $(".ballot");
  questions = $$(".question");
  [inView, since, submission, wasSubmitted] = [0, null, null, false];
  tick();
  if (isLive()) {
    // A form that came back with an error holds input that is not stored.
    const isRejected = Boolean($(".error[data-reveal]"));
    initialFields = isRejected ? null : JSON.stringify(getFields());
    if (isRejected) saveDraft();
    else restoreDraft();
  }
  resolveOtherDrafts(isPageLoad);
  makeCurrent(questions.find(unanswered) ?? questions[0]);
  applySettings();
  // On a phone, feedback and errors are below the texts.
  const message = $("[data-reveal]");
  message?.focus({ preventScroll: true });
  if (message && getComputedStyle(form).position !== "sticky") message.scrollIntoView({ block: "start" });
}

// Space is for scrolling, and must not press a button that the annotator did not move to.
function scrollInsteadOfSaving(event) {
  if (event.key !== " " || !isSaveAutofocused || !event.target.matches(".save")) return;
  event.preventDefault();
  if (event.type === "keydown") scrollBy(0, innerHeight * (event.shiftKey ? -0.85 : 0.85));
}

function onKey(event) {
  if (event.altKey || event.repeat || event.isComposing) return;
  // Keys typed ahead for the next item must not change the answer that is being sent.
  if (submission && $('[data-status="offline"]')?.hidden !== false) return;
  const { key, target } = event;
  if (target.matches("textarea")) {
    if (key === "Escape") focus(current ?? $(".save"));
    if (key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit(target.name === "reason" ? form.elements.skip : $(".save"));
    return;
  }
  if (event.ctrlKey || event.metaKey || !settings.keys || target.matches("input:not([type=radio])")) return;
  // By position too, since on some layouts the digits need Shift.
  const digit = /^Digit(\d)$/.exec(event.code)?.[1] ?? key;
  const option = current && $$("input", current).find((one) => one.dataset.digit === digit);
  const tool = $$("[data-key]").find((one) => one.dataset.key === key.toLowerCase());
  if (tool) {
    tool.click();
    tool.parentElement.querySelector(":scope[open] > textarea")?.focus();
  } else if ($(":popover-open")) {
    return;
  } else if (option) {
    option.checked = true;
    handleEdit();
    moveOn();
  } else if (key === "Backspace" && current) {
    focus(questions[Math.max(questions.indexOf(current) - (target !== $(".save")), 0)]);
  } else if (key === "Enter" && !target.closest("a, summary, button")) {
    $(".save, [data-enter]")?.click();
  } else {
    return;
  }
  event.preventDefault();
}

document.addEventListener("keydown", onKey);
document.addEventListener("submit", submit);
document.addEventListener("keydown", scrollInsteadOfSaving);
document.addEventListener("keyup", scrollInsteadOfSaving);
document.addEventListener("focusout", () => (isSaveAutofocused = false));
document.addEventListener("input", ({ target }) => target.closest(".ballot") && handleEdit());
document.addEventListener("visibilitychange", () => {
  tick();
  const draft = isLive() && stored(getDraftKey());
  if (draft && draft.turn === form.elements.turn.value) stored(getDraftKey(), { ...draft, inView });
  else if (!draft && getDraftKind() === "answer") saveDraft();
});
// Drafts are in sessionStorage, so closing the tab would lose an unacknowledged answer.
addEventListener("beforeunload", (event) => (submission || wasSubmitted) && event.preventDefault());
document.addEventListener("focusin", ({ target }) => makeCurrent(target.closest(".question") ?? current));
document.addEventListener("click", ({ target, detail }) => {
  const toggle = target.closest("[data-toggle]")?.dataset.toggle;
  if (target.closest("[data-discard]")) {
    stored(getDraftKey(), null);
  } else if (target.closest('[href="?switch"]')) {
    // The next person in this tab must not see this one's text.
    for (const kind of DRAFT_KINDS) stored(getDraftKey(kind), null);
    form = null;
  } else if (toggle) {
    settings[toggle] = !settings[toggle];
    stored("settings", settings);
    applySettings();
  } else if (detail && target.matches("[type=radio]")) {
    // Arrow keys also fire clicks, with no pointer behind them, and must not move on.
    makeCurrent(target.closest(".question"));
    moveOn();
  }
});
document.body.classList.add("script");
start(true);
