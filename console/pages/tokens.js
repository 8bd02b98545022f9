// The personal access tokens of whoever is logged in.
import { h } from "../dom.js";
import { time } from "../format.js";
import { ask, confirm, field, input, openDialog, select } from "../forms.js";
import { path } from "../http.js";
import {
  actions,
  addButton,
  button,
  copyButton,
  empty,
  iconButton,
  muted,
  pageHead,
  toast,
} from "../parts.js";
import { me } from "../rights.js";
import { call, get } from "../session.js";
import { Table } from "../table.js";
import { reload } from "../view.js";
import { changePassword } from "./users.js";

const ROUTE = "/personal-access-tokens";
const DAY_US = 86_400_000_000;
const LIFETIMES = {
  1: "1 day",
  7: "7 days",
  30: "30 days",
  90: "90 days",
  365: "1 year",
  Infinity: "No end",
};

/** @param {string} token */
function reveal(token) {
  const secret = h("pre", { class: "payload", role: "region", "aria-label": "Token" }, token);
  const dialog = openDialog("Your new token", [
    h("p", {}, "Copy it now. The server keeps only its hash, so it cannot be shown again."),
    secret,
    actions(
      copyButton("Copy", () => token, secret),
      button("Done", () => dialog.close(), { kind: "primary" }),
    ),
  ]);
  dialog.addEventListener("close", reload);
}

function createToken() {
  const name = input({ required: true });
  const days = select(LIFETIMES, "30");
  ask(
    { title: "New token", label: "Create token" },
    [field("Name", name), field("Lifetime", days)],
    async () => {
      const expiry = days.value === "Infinity" ? null : Number(days.value) * DAY_US;
      reveal((await call("POST", ROUTE, { body: { name: name.value, expiry } })).token);
    },
  );
}

/** @param {string} name */
function deleteToken(name) {
  const text = `Clients that logged in with ${name} lose their sessions at once.`;
  confirm({ title: "Delete the token", label: "Delete", text }, async () => {
    await call("DELETE", ROUTE + path`/${name}`);
    toast(`Deleted ${name}.`);
    reload();
  });
}

/** @param {import("../view.js").View} view */
export async function tokensPage(view) {
  /** @type {Table<TokenInfo>} */
  const table = new Table({
    label: "Tokens",
    key: ({ name }) => name,
    empty: () =>
      empty(
        "tokens",
        "No tokens",
        "A token lets a program log in as you without your password, and can be deleted on its own.",
      ),
    columns: [
      { title: "Name", order: ({ name }) => name, cell: ({ name }) => h("strong", {}, name) },
      {
        title: "Expires",
        width: 13,
        order: ({ expiry_at }) => Number(expiry_at ?? Number.MAX_VALUE),
        cell: ({ expiry_at }) => (expiry_at === null ? muted("Never") : time(expiry_at)),
      },
      {
        title: "Actions",
        width: 4,
        kind: "buttons",
        cell: ({ name }) => iconButton("trash", `Delete ${name}`, () => deleteToken(name)),
      },
    ],
  });
  await view.watch(
    () => get(ROUTE, view.signal),
    (tokens) => table.set(tokens),
  );
  view.show(
    "Tokens",
    pageHead(
      { title: "Tokens", about: `The personal access tokens of ${me.username}` },
      button("Change password", () => changePassword(me)),
      addButton("New token", createToken),
    ),
    table.element,
  );
}
