// What a served page adds to a saved one: it keeps itself current, applies filters at once, and copies.

const REFRESH_MS = 1000;
const lastSent = new Map(); // For each live part, its markup as the server last sent it.

async function refresh() {
  const parts = [...document.querySelectorAll("[data-live]")];
  if (!parts.length) return;
  try {
    const response = document.hidden ? null : await fetch(location.href);
    if (response?.ok) {
      const latest = new DOMParser().parseFromString(await response.text(), "text/html");
      parts.forEach((part) => replace(part, latest.getElementById(part.id)));
    }
  } catch {
    // mitmweb has stopped. What is shown stays.
  }
  setTimeout(refresh, REFRESH_MS);
}

function replace(part, latest) {
  const selection = getSelection();
  const isInUse =
    part.querySelector("select:focus, :active, .fold[open]") ||
    (!selection.isCollapsed && part.contains(selection.anchorNode));
  if (!latest || isInUse || lastSent.get(part.id) === latest.outerHTML) return;
  lastSent.set(part.id, latest.outerHTML);
  const opened = [...part.querySelectorAll("details[id][open]")].map((details) => details.id);
  part.replaceWith(latest);
  opened.forEach((id) => document.getElementById(id)?.setAttribute("open", ""));
  showCopyButtons();
}

// Browsers give the clipboard only to pages from localhost or over https.
function showCopyButtons() {
  document.querySelectorAll("[data-copy]").forEach((button) => (button.hidden = !navigator.clipboard));
}

async function copy(button) {
  const text = fetch(button.dataset.copy).then(async (response) => {
    if (!response.ok) throw new Error(response.statusText);
    return new Blob([await response.text()], { type: "text/plain" });
  });
  try {
    await navigator.clipboard.write([new ClipboardItem({ "text/plain": text })]);
    button.textContent = "Copied";
  } catch {
    button.textContent = "Could not copy: save it as Markdown";
  }
}

document.addEventListener("click", ({ target }) => target.dataset.copy && copy(target));
document.addEventListener("change", ({ target }) => target.matches("select") && target.form.requestSubmit());
document.querySelectorAll("[data-live]").forEach((part) => lastSent.set(part.id, part.outerHTML));
showCopyButtons();
setTimeout(refresh, REFRESH_MS);
