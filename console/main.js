// Starts the console, and shows the page that the location's fragment names.
import { fill, h, patch } from "./dom.js";
import { closeDialogs } from "./forms.js";
import { ApiError, connection } from "./http.js";
import { icon } from "./icons.js";
import { recordMetrics } from "./metrics.js";
import { changesPage } from "./pages/changes.js";
import { barrierPage, cutsPage } from "./pages/cuts.js";
import { groupsPage } from "./pages/groups.js";
import { loginPage } from "./pages/login.js";
import { overviewPage } from "./pages/overview.js";
import { streamPage, streamsPage } from "./pages/streams.js";
import { tokensPage } from "./pages/tokens.js";
import { topicPage } from "./pages/topic.js";
import { usersPage } from "./pages/users.js";
import { brand, iconButton, toasts } from "./parts.js";
import { loadRights, may, me } from "./rights.js";
import { logOut, session, userId } from "./session.js";
import { restoreTheme, themeButton } from "./theme.js";
import { View } from "./view.js";

/** @type {[RegExp, (view: View) => Promise<void>][]} */
const ROUTES = [
  [/^$/, (view) => (may.readServer() ? overviewPage(view) : streamsPage(view))],
  [/^streams$/, streamsPage],
  [/^streams\/(\d+)$/, streamPage],
  [/^streams\/(\d+)\/topics\/(\d+)(?:\/(partitions|groups|settings))?$/, topicPage],
  [/^groups$/, groupsPage],
  [/^changes$/, changesPage],
  [/^cuts$/, cutsPage],
  [/^cuts\/([^/]+)$/, barrierPage],
  [/^users$/, usersPage],
  [/^tokens$/, tokensPage],
];

/** @type {[import("./icons.js").IconName, string, () => boolean][]} */
const SECTIONS = [
  ["overview", "Overview", may.readServer],
  ["streams", "Streams", () => true],
  ["groups", "Consumer groups", () => true],
  ["changes", "Change log", may.manageServer],
  ["cuts", "Cuts", may.manageServer],
  ["users", "Users", may.readUsers],
  ["tokens", "Tokens", () => true],
];

const main = h("main", { tabindex: -1 });
const links = h("nav", { "aria-label": "Sections" });
const who = h("span", { class: "who" });
const outage = h("div", { class: "outage", role: "alert" });

/** @type {View | undefined} */
let view;
/** @type {AbortController | undefined} Lasts from a login to its end. */
let stay;

/** @param {string} route */
function drawSidebar(route) {
  const current = route.split("/")[0] || (may.readServer() ? "overview" : "streams");
  patch(who, me.username);
  patch(
    links,
    SECTIONS.filter(([, , isAllowed]) => isAllowed()).map(([name, label]) => {
      const href = name === "overview" ? "#/" : `#/${name}`;
      return h("a", { href, "aria-current": name === current && "page" }, icon(name), label);
    }),
  );
}

async function showPage() {
  if (!stay) return;
  view?.leave();
  closeDialogs();
  const [route, query] = location.hash.replace(/^#\/?/, "").split("?");
  const [pattern, page] = ROUTES.find(([each]) => each.test(route)) ?? [];
  const visit = new View(main, pattern?.exec(route)?.slice(1) ?? [], new URLSearchParams(query));
  view = visit;
  // The old page stays in sight until the new one has loaded, which spares a flash.
  main.setAttribute("aria-busy", "true");
  main.inert = true;
  main.blur();
  try {
    await loadRights(visit.signal);
    drawSidebar(route);
    recordMetrics(stay.signal);
    if (!page) throw new ApiError(404, "the console has no such page");
    await page(visit);
  } catch (error) {
    await visit.fail(error);
  }
}

function enter() {
  stay = new AbortController();
  const skip = h(
    "button",
    { class: "button skip", onclick: () => main.focus() },
    "Skip to content",
  );
  const exit = iconButton("logout", "Log out", async () => {
    stopRequests();
    await logOut();
    showLogin();
  });
  const sidebar = h(
    "aside",
    { class: "sidebar" },
    brand(),
    links,
    h("footer", {}, who, themeButton(), exit),
  );
  for (const stale of [main, links, who]) fill(stale);
  fill(document.body, skip, h("div", { class: "shell" }, sidebar, main), outage, toasts);
  showPage();
}

function stopRequests() {
  view?.leave();
  stay?.abort();
  stay = undefined;
}

/** @param {string} [notice] */
function showLogin(notice) {
  stopRequests();
  loginPage(notice, enter);
}

/** @param {KeyboardEvent} event */
function focusFilter(event) {
  const isTyping = /** @type {Element} */ (event.target).closest("input, textarea, select, dialog");
  const filter = main.querySelector("input[type=search]");
  if (event.key !== "/" || isTyping || !(filter instanceof HTMLElement)) return;
  event.preventDefault();
  filter.focus();
}

addEventListener("hashchange", showPage);
addEventListener("keydown", focusFilter);
session.addEventListener("expired", () =>
  showLogin("Your session has ended, or the server has restarted. Log in to go on."),
);
connection.addEventListener("reached", () => fill(outage));
connection.addEventListener("lost", () =>
  patch(outage, icon("alert"), "The server is not answering. Trying again…"),
);

restoreTheme();
if (userId() === undefined) showLogin();
else enter();
