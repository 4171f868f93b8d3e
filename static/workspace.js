// Conveniences for the researcher's pages. Each page works without them.

function showCopyButtons(root) {
  for (const button of root.querySelectorAll("[data-copy]")) button.hidden = !navigator.clipboard;
}
showCopyButtons(document);

document.addEventListener("click", async ({ target }) => {
  if (!target.matches("[data-copy]")) return;
  await navigator.clipboard.writeText(target.previousElementSibling.value);
  target.textContent = "Copied";
});

// A form marked data-busy says so while it is being sent, and a double click sends it once.
document.addEventListener("submit", (event) => {
  const { target: form, submitter } = event;
  if (!form.dataset.busy || !submitter) return;
  if (event.timeStamp - form.lastSubmitTime < 1000) return event.preventDefault();
  form.lastSubmitTime = event.timeStamp;
  const label = (submitter.dataset.label ??= submitter.textContent);
  submitter.textContent = form.dataset.busy;
  addEventListener("pageshow", () => (submitter.textContent = label), { once: true });
});

// The Back button may fetch a page again, with a new form id. The history entry keeps the first one.
const formIdInput = document.querySelector("input[name=form_id]");
if (formIdInput) {
  formIdInput.value = history.state?.formId ?? formIdInput.value;
  history.replaceState({ formId: formIdInput.value }, "");
}

// Live regions. An element with an id and data-refresh="SECONDS" is kept current until the server
// sends it without that attribute. It is patched in place: a node that is replaced or moved loses
// its focus, pending click, typed text, scroll position and selection.

const CONTROLS = "a[href], button, input:not([type=hidden]), select, textarea";

// Nodes with different keys are never patched into each other, so that "Pause" cannot turn into
// "Cancel", or into another run's "Pause", while it has the focus.
function getNodeKey(node) {
  if (node.nodeType !== Node.ELEMENT_NODE) return node.nodeName;
  const attributes = ["id", "name", "type", "href"];
  if (node.matches("button, option, [type=checkbox], [type=radio]")) attributes.push("value");
  return JSON.stringify([node.nodeName, ...attributes.map((name) => node.getAttribute(name))]);
}

function describeNode(node) {
  const control = node.querySelector?.(CONTROLS);
  return {
    key: getNodeKey(node),
    controlKey: control && getNodeKey(control),
    className: node.getAttribute?.("class"),
    text: node.textContent,
    textWithoutNumbers: node.textContent.replace(/\d[\d,.]*/g, ""),
  };
}

// How likely `updated` is to be the next version of `current`. Whitespace only breaks ties.
function scoreNodes(current, updated) {
  if (current.key !== updated.key) return 0;
  if (current.key === "#text" && !current.text.trim()) return 1;
  let score = 10;
  if (current.controlKey && current.controlKey === updated.controlKey) score += 100;
  if (current.text === updated.text) score += 40;
  if (current.textWithoutNumbers === updated.textWithoutNumbers) score += 20;
  if (current.className === updated.className) score += 10;
  return score;
}

// Returns the order-preserving pairing with the highest total score, as a Map from an index of
// `updated` to an index of `current`. A score of 0 forbids a pair.
function alignSequences(current, updated, getScore) {
  const totals = Array.from({ length: current.length + 1 }, () => new Float64Array(updated.length + 1));
  for (let row = current.length - 1; row >= 0; row--) {
    for (let column = updated.length - 1; column >= 0; column--) {
      const paired = getScore(current[row], updated[column]) + totals[row + 1][column + 1];
      totals[row][column] = Math.max(paired, totals[row + 1][column], totals[row][column + 1]);
    }
  }
  const pairs = new Map();
  for (let row = 0, column = 0; row < current.length && column < updated.length; ) {
    const score = getScore(current[row], updated[column]);
    if (score && totals[row][column] === score + totals[row + 1][column + 1]) pairs.set(column++, row++);
    else if (totals[row][column] === totals[row + 1][column]) row++;
    else column++;
  }
  return pairs;
}

// Word by word, because assigning to `data` would collapse a selection anywhere in the node.
function patchText(node, text) {
  const [currentWords, updatedWords] = [node.data, text].map((data) => data.split(/(\s+)/));
  const pairs = alignSequences(currentWords, updatedWords, (a, b) => (a === b ? a.length : 0));
  pairs.set(updatedWords.length, currentWords.length);
  let [offset, currentStart, updatedStart] = [0, 0, 0];
  for (const [updatedIndex, currentIndex] of pairs) {
    const removed = currentWords.slice(currentStart, currentIndex).join("");
    const inserted = updatedWords.slice(updatedStart, updatedIndex).join("");
    if (removed !== inserted) node.replaceData(offset, removed.length, inserted);
    offset += inserted.length + (updatedWords[updatedIndex]?.length ?? 0);
    [currentStart, updatedStart] = [currentIndex + 1, updatedIndex + 1];
  }
}

// A control that the user has edited ignores its `value` and `checked` attributes. `open` and a
// resized textarea's `style` are the user's state, although they are attributes.
function patchAttributes(element, updated) {
  for (const name of new Set([...element.getAttributeNames(), ...updated.getAttributeNames()])) {
    const value = updated.getAttribute(name);
    if (name === "open" || name === "style" || value === element.getAttribute(name)) continue;
    if (value === null) element.removeAttribute(name);
    else element.setAttribute(name, value);
  }
}

function patchChildren(element, updated) {
  const [currentNodes, updatedNodes] = [[...element.childNodes], [...updated.childNodes]];
  const pairs = alignSequences(currentNodes.map(describeNode), updatedNodes.map(describeNode), scoreNodes);
  const keptIndexes = new Set(pairs.values());
  for (const [index, node] of currentNodes.entries()) if (!keptIndexes.has(index)) node.remove();
  let nextNode = element.firstChild;
  for (const [index, node] of updatedNodes.entries()) {
    if (pairs.has(index)) {
      patchNode(nextNode, node);
      nextNode = nextNode.nextSibling;
    } else {
      element.insertBefore(node, nextNode);
    }
  }
}

function patchNode(node, updated) {
  if (node.isEqualNode(updated)) return;
  if (node.nodeType !== Node.ELEMENT_NODE) return patchText(node, updated.data);
  patchAttributes(node, updated);
  patchChildren(node, updated);
}

const getLiveRegions = () => [...document.querySelectorAll("[data-refresh]")];

async function refreshRegions() {
  const response = await fetch(location.href, { signal: AbortSignal.timeout(30000) });
  // The user was signed out or lost access, or the subject was deleted. The server's page says which.
  if (response.redirected || [403, 404].includes(response.status)) return location.replace(response.url);
  if (!response.ok) throw new Error(`The server answered with status ${response.status}.`);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  showCopyButtons(page);
  for (const region of getLiveRegions()) {
    // While a mouse button is down, a change of layout could move the target from under the pointer.
    if (region.matches(":active")) continue;
    const updated = page.getElementById(region.id);
    if (updated) patchNode(region, updated);
    else region.remove();
  }
}

async function pollRegions() {
  if (!getLiveRegions().length) return;
  if (!document.hidden) {
    const staleNotice = document.getElementById("stale-notice");
    staleNotice.hidden = await refreshRegions().then(() => true, () => false);
  }
  const intervals = getLiveRegions().map((region) => region.dataset.refresh || 1);
  if (intervals.length) setTimeout(pollRegions, 1000 * Math.min(...intervals));
}
setTimeout(pollRegions, 500);
