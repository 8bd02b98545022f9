// The login, by password or by personal access token.
import { fill, h } from "../dom.js";
import { field, form, input } from "../forms.js";
import { brand } from "../parts.js";
import { logIn } from "../session.js";
import { themeButton } from "../theme.js";

/**
 * @param {string | undefined} notice
 * @param {() => void} onLogin
 */
export function loginPage(notice, onLogin, withToken = false) {
  const username = input({ required: true, autocomplete: "username" });
  const secret = input({ required: true, type: "password" });
  if (!withToken) secret.setAttribute("autocomplete", "current-password");
  const fields = withToken
    ? field("Personal access token", secret)
    : [field("Username", username), field("Password", secret)];
  const onclick = () => loginPage(notice, onLogin, !withToken);
  const other = withToken ? "Use a password instead" : "Use a token instead";

  document.title = "Log in · Headrace";
  fill(
    document.body,
    h(
      "main",
      { class: "login" },
      h(
        "div",
        { class: "card" },
        h("header", {}, brand(), themeButton()),
        h("h1", {}, "Log in"),
        notice && h("p", { class: "notice", role: "status" }, notice),
        form(fields, { label: "Log in" }, async () => {
          await logIn(
            withToken
              ? { token: secret.value.trim() }
              : { username: username.value, password: secret.value },
          );
          onLogin();
        }),
        h("button", { type: "button", class: "link", onclick }, other),
      ),
      h(
        "p",
        { class: "muted" },
        "A new server prints its login when it first starts; the Debian package’s is in ",
        h("code", {}, "/etc/headrace"),
        ". With ",
        h("code", {}, "--dev"),
        " the username and the password are both ",
        h("code", {}, "iggy"),
        ".",
      ),
    ),
  );
  (withToken ? secret : username).focus();
}
