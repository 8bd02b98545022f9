// Users, with their status, rights and passwords.
import { h } from "../dom.js";
import { time } from "../format.js";
import { ask, checkField, confirm, field, fieldGrid, input, openDialog } from "../forms.js";
import { reasonOf } from "../http.js";
import { addButton, badge, iconButton, muted, pageHead, toast, toolbar } from "../parts.js";
import { may, me, MissingRight } from "../rights.js";
import { call, get } from "../session.js";
import { numbers, Table } from "../table.js";
import { reload } from "../view.js";
import { grantNames, permissionFields } from "./permissions.js";
import { checkSame } from "./resource-forms.js";

const ROOT_ID = 0;

/** @param {string} autocomplete */
const password = (autocomplete) => input({ type: "password", required: true, autocomplete });

function createUser() {
  const [name, secret] = [input({ required: true }), password("new-password")];
  const rights = permissionFields(null);
  const fields = [fieldGrid(field("Username", name), field("Password", secret)), rights.element];
  ask({ title: "New user", label: "Create user", isWide: true }, fields, async () => {
    const body = { username: name.value, password: secret.value, permissions: rights.value() };
    await call("POST", "/users", { body });
    toast(`Created ${name.value}.`);
    reload();
  });
}

/** @param {User} listed */
async function openUser(listed) {
  const route = `/users/${listed.id}`;
  /** @type {User} */
  const user = await get(route);
  const rights = permissionFields(user.permissions, await grantNames(user.permissions));
  const rightsBefore = JSON.stringify(rights.value());
  const name = input({ required: true, value: user.username });
  const isActive = input({ type: "checkbox", checked: user.status === "active" });
  const fields = [
    field("Username", name),
    user.id === ROOT_ID
      ? h("p", { class: "muted" }, "Root has every right, and cannot be deactivated.")
      : [checkField("Active: may log in", isActive), rights.element],
  ];
  if (!may.manageUsers()) {
    openDialog(user.username, h("fieldset", { class: "bare", disabled: true }, fields), {
      isWide: true,
    });
    return;
  }
  ask({ title: "Edit the user", label: "Save", isWide: true }, fields, async () => {
    await checkSame(route, user);
    const status = isActive.checked ? "active" : "inactive";
    if (name.value !== user.username || status !== user.status) {
      await call("PUT", route, { body: { username: name.value, status } });
    }
    if (JSON.stringify(rights.value()) !== rightsBefore) {
      await call("PUT", `${route}/permissions`, { body: { permissions: rights.value() } });
    }
    toast(`Saved ${name.value}.`);
    reload();
  });
}

/** @param {User} user */
export function changePassword(user) {
  const [current, next] = [password("current-password"), password("new-password")];
  const again = password("new-password");
  const fields = [
    field("Current password", current),
    field("New password", next, "The user’s other HTTP sessions end. Its tokens stay valid"),
    field("New password again", again),
  ];
  ask({ title: `Password of ${user.username}`, label: "Change password" }, fields, async () => {
    if (next.value !== again.value) throw new Error("The two new passwords differ.");
    const body = { current_password: current.value, new_password: next.value };
    await call("PUT", `/users/${user.id}/password`, { body });
    toast("Changed the password.");
  });
}

/** @param {User} user */
function deleteUser(user) {
  const text = "This deletes the user and its tokens, and ends its sessions.";
  confirm({ title: "Delete the user", label: "Delete", text, name: user.username }, async () => {
    await checkSame(`/users/${user.id}`, user);
    await call("DELETE", `/users/${user.id}`);
    toast(`Deleted ${user.username}.`);
    reload();
  });
}

/** @param {import("../view.js").View} view */
export async function usersPage(view) {
  if (!may.readUsers()) throw new MissingRight("read_users");
  const open = (/** @type {User} */ user) =>
    openUser(user).catch((error) => toast(reasonOf(error), { isError: true }));
  /** @type {Table<User>} */
  const table = new Table({
    label: "Users",
    key: (user) => `${user.id} ${user.created_at}`,
    text: ({ username }) => username,
    open,
    empty: () => null, // there is always root
    columns: [
      {
        title: "Username",
        order: ({ username }) => username,
        cell: ({ id, username }) => [
          h("strong", {}, username),
          id === ROOT_ID && badge("Root", "accent"),
          id === me.id && badge("You"),
        ],
      },
      {
        title: "Status",
        width: 8,
        order: ({ status }) => status,
        cell: ({ status }) =>
          status === "active" ? badge("Active", "good") : badge("Inactive", "warn"),
      },
      numbers("Id", ({ id }) => id, String, 6),
      numbers(
        "Created",
        (user) => user.created_at,
        (at) => muted(time(at)),
        12,
      ),
      {
        title: "Actions",
        width: 8.5,
        kind: "buttons",
        cell: (user) =>
          may.manageUsers() && [
            user.id !== ROOT_ID &&
              iconButton("trash", `Delete ${user.username}`, () => deleteUser(user)),
            iconButton("lock", `Change the password of ${user.username}`, () =>
              changePassword(user),
            ),
            iconButton("edit", `Edit ${user.username}`, () => open(user)),
          ],
      },
    ],
  });
  await view.watch(
    () => get("/users", view.signal),
    (users) => table.set(users),
  );
  view.show(
    "Users",
    pageHead(
      { title: "Users", about: "The same users and rights hold for Iggy, Kafka and HTTP clients" },
      may.manageUsers() && addButton("New user", createUser),
    ),
    toolbar(table.filter, table.tally),
    table.element,
  );
}
