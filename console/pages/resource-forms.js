// What streams and topics have in common: being changed, purged and deleted.
import { counted } from "../format.js";
import { confirm } from "../forms.js";
import { toast } from "../parts.js";
import { call, get } from "../session.js";
import { navigate, reload } from "../view.js";

/**
 * Ids are used again, so the route may have come to mean another one than the page shows.
 * @param {string} route
 * @param {{created_at: number}} shown
 */
export async function checkSame(route, shown) {
  if ((await get(route)).created_at === shown.created_at) return;
  throw new Error("It has been deleted, and another has taken its id. Reload the page.");
}

/**
 * @param {"stream" | "topic"} noun
 * @param {string} route
 * @param {Resource} resource
 */
export function purge(noun, route, resource) {
  const { name, messages_count } = resource;
  const text = `This deletes its ${counted(messages_count, "message")} for good. The ${noun} stays.`;
  confirm({ title: `Purge the ${noun}`, label: "Purge", text, name }, async () => {
    await checkSame(route, resource);
    await call("DELETE", `${route}/purge`);
    toast(`Purged ${name}.`);
    reload();
  });
}

/**
 * @param {"stream" | "topic"} noun
 * @param {string} route
 * @param {Resource} resource
 * @param {string} parentHash
 */
export function remove(noun, route, resource, parentHash) {
  const { name, messages_count } = resource;
  const text = `This deletes the ${noun} and its ${counted(messages_count, "message")} for good.`;
  confirm({ title: `Delete the ${noun}`, label: "Delete", text, name }, async () => {
    await checkSame(route, resource);
    await call("DELETE", route);
    toast(`Deleted ${name}.`);
    navigate(parentHash);
  });
}
