// Puts the server's pages into the frame, keeps them fresh, and turns buttons and forms into calls of the API.
// Only HTML from the server's templates is ever parsed; all else is set as text.

const REFRESH_MS = 2000;
const main = document.querySelector("main");
const byId = (id) => document.getElementById(id);
let shown = { route: null, html: null };
let latest = 0;
let isOutOfTouch = false;

async function call(method, path, body, more = {}) {
  const headers = { Authorization: `Bearer ${localStorage.token}`, "Content-Type": "application/json", ...more };
  const response = await fetch(path, { method, headers, body: body && JSON.stringify(body) });
  if (response.ok) return response;
  if (response.status === 401 && !body?.token) signOut();
  throw new Error((await response.json()).message);
}

function signOut() {
  localStorage.removeItem("token");
  byId("account").hidden = true;
  shown = { route: null, html: null };
  main.replaceChildren(byId("signed-out").content.cloneNode(true));
}

function tell(text) {
  byId("notice").textContent = text;
}

// Keeps the keyboard's place, and a log at its end unless the reader has scrolled back.
function replace(html) {
  const focused = main.contains(document.activeElement) && document.activeElement;
  const logs = [...main.querySelectorAll(".log")].filter((log) => log.scrollTop + log.clientHeight < log.scrollHeight - 4);
  const places = new Map(logs.map((log) => [log.id, log.scrollTop]));
  main.innerHTML = html;
  for (const log of main.querySelectorAll(".log")) log.scrollTop = places.get(log.id) ?? log.scrollHeight;
  if (!focused || focused === main) return;
  const twin = byId(focused.id) ?? [...main.querySelectorAll("a")].find((link) => link.href === focused.href);
  (twin ?? main).focus({ preventScroll: true });
}

// Whether a refresh would take away something that the reader has typed, chosen or selected.
function isInUse() {
  const hasTyped = [...main.querySelectorAll("input, textarea")].some((field) => field.value !== field.defaultValue);
  const hasChosen = [...main.querySelectorAll("select")].some(
    (list) => list.selectedIndex !== Math.max(0, [...list.options].findIndex((option) => option.defaultSelected)),
  );
  return hasTyped || hasChosen || main.querySelector("[data-still], form:focus-within") || !getSelection().isCollapsed;
}

async function show({ isRefresh = false } = {}) {
  const route = location.hash.slice(2) || "overview";
  const request = ++latest;
  if (!localStorage.token) return signOut();
  try {
    // A crafted address must not make this parse any answer but a page.
    if (!/^[a-z]+(\/\w[\w.-]*)?(\?|$)/.test(route)) throw new Error("There is no such page.");
    const html = await (await call("GET", `view/${route}`)).text();
    if (request !== latest || (isRefresh && route === shown.route && isInUse())) return;
    if (isOutOfTouch) tell("");
    isOutOfTouch = false;
    if (html !== shown.html || route !== shown.route) replace(html);
    if (route !== shown.route && shown.route) main.focus({ preventScroll: true });
    shown = { route, html };
    document.title = `${main.querySelector("h1").textContent} · Pawl`;
    for (const link of document.querySelectorAll("nav a")) {
      link.ariaCurrent = route.startsWith(link.hash.slice(2)) ? "page" : null;
    }
  } catch (error) {
    isOutOfTouch = true;
    tell(error instanceof TypeError ? "The dashboard's server cannot be reached." : error.message);
  }
}

async function arrive() {
  const link = location.hash.match(/^#\/login\/(\w+)/);
  if (link) {
    history.replaceState(null, "", "#/overview");
    localStorage.token = (await (await call("POST", "api/v1/session", { token: link[1] })).json()).token;
  }
  if (localStorage.token && (link || byId("account").hidden)) {
    const session = await (await call("GET", "api/v1/session")).json();
    byId("user").textContent = session.user;
    byId("server").textContent = session.server;
    byId("account").hidden = false;
  }
}

async function attempt(work) {
  tell("");
  const isDone = await work().then(() => true, (error) => tell(error.message));
  // A form whose request was refused keeps what was typed into it.
  if (isDone || !shown.route) await show();
}

function navigate(parameters) {
  location.hash = `${location.hash.split("?")[0]}?${new URLSearchParams(parameters)}`;
}

async function send(form) {
  const body = Object.fromEntries(new FormData(form));
  const options = [...form.querySelectorAll("[data-flag]")].filter((field) => field.value.trim());
  if (options.length) body.options = options.flatMap((field) => [field.dataset.flag, field.dataset.prefix + field.value.trim()]);
  // A second press of the button is the same request.
  form.dataset.key ??= crypto.randomUUID();
  const response = await call("POST", `api/v1/${form.dataset.post}`, body, { "Idempotency-Key": form.dataset.key });
  if (response.status === 201) location.hash = `#/jobs/${(await response.json()).id.match(/\d+/)}`;
  form.reset();
}

main.addEventListener("submit", (event) => {
  event.preventDefault();
  if (event.target.dataset.post) attempt(() => send(event.target));
  else navigate([...new FormData(event.target)].filter(([, value]) => value));
});

main.addEventListener("click", (event) => {
  const { method, path, confirm: question, after } = event.target.closest("button")?.dataset ?? {};
  if (after) navigate({ ...Object.fromEntries(new URLSearchParams(location.hash.split("?")[1])), after });
  if (method && (!question || confirm(question))) attempt(() => call(method, `api/v1/${path}`));
});

byId("leave").addEventListener("click", () => attempt(() => call("DELETE", "api/v1/session").then(signOut)));
addEventListener("hashchange", () => attempt(arrive));
await attempt(arrive);

for (;;) {
  await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
  if (localStorage.token && !document.hidden && !isInUse()) await show({ isRefresh: true });
}
