// Chooses a stream or a topic by name, among any number of them.
import { fill, h } from "./dom.js";
import { field, input } from "./forms.js";
import { reasonOf } from "./http.js";
import { button } from "./parts.js";
import { get } from "./session.js";

const SUGGESTIONS = 30;

/**
 * @param {string} label
 * @param {() => Promise<Resource[]>} load
 */
function nameField(label, load) {
  const list = h("datalist", { id: `names-of-${label}` });
  const control = input({ list: list.id });
  const suggest = async () => {
    const wanted = control.value.toLowerCase();
    const all = await load().catch(() => []);
    const matches = all.filter(({ name }) => name.toLowerCase().includes(wanted));
    fill(
      list,
      matches.slice(0, SUGGESTIONS).map(({ name }) => h("option", { value: name })),
    );
  };
  control.addEventListener("focus", suggest);
  control.addEventListener("input", suggest);
  const find = async () => {
    const found = (await load()).find(({ name }) => name === control.value);
    if (found) return found;
    const noun = label.toLowerCase();
    throw new Error(control.value ? `There is no ${noun} “${control.value}”.` : `Name a ${noun}.`);
  };
  return { control, find, element: [field(label, control), list] };
}

/**
 * @param {{isTopicOptional: boolean}} rules
 * @param {(stream: Resource, topic?: Resource) => void} onPick
 */
export function picker({ isTopicOptional }, onPick) {
  /** @type {Map<string, Promise<Resource[]>>} */
  const lists = new Map();
  const list = (/** @type {string} */ route) => {
    const loading = lists.get(route) ?? get(route);
    lists.set(route, loading);
    loading.catch(() => lists.delete(route));
    return loading;
  };
  const stream = nameField("Stream", () => list("/streams"));
  const topic = nameField("Topic", async () => list(`/streams/${(await stream.find()).id}/topics`));
  if (isTopicOptional) topic.control.placeholder = "The whole stream";
  const problem = h("p", { class: "problem", role: "alert" });

  async function pick() {
    const isWhole = isTopicOptional && topic.control.value === "";
    onPick(await stream.find(), isWhole ? undefined : await topic.find());
    topic.control.value = "";
    if (isWhole) stream.control.value = "";
  }
  const add = () =>
    pick().then(
      () => fill(problem),
      (error) => fill(problem, reasonOf(error)),
    );
  const row = h("div", { class: "picker" }, stream.element, topic.element, button("Add", add));
  row.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || !(event.target instanceof HTMLInputElement)) return;
    event.preventDefault();
    add();
  });
  return {
    element: [row, problem],
    /** Takes a topic that was typed and not yet added. */
    finish: async () => (topic.control.value === "" ? undefined : pick()),
  };
}
