// Line icons, each one path on a grid of 24.
import { svg } from "./dom.js";

const PATHS = {
  alert: "M12 4l9 16H3zM12 10v4M12 17v.1",
  changes: "M4 12a8 8 0 1 0 2.6-5.9L4 8.5M4 4v4.5h4.5M12 8v4l3 2",
  close: "M6 6l12 12M18 6L6 18",
  copy: "M9 9h11v11H9zM5 15H4V4h11v1",
  cuts: "M9 7a2.5 2.5 0 1 1-5 0 2.5 2.5 0 0 1 5 0M9 17a2.5 2.5 0 1 1-5 0 2.5 2.5 0 0 1 5 0M8.5 8.5L20 18M8.5 15.5L20 6",
  download: "M12 4v11M7 11l5 5 5-5M5 20h14",
  edit: "M4 20l1-4L16 5l3 3L8 19zM14 7l3 3",
  groups: "M3 12h6M9 12c4 0 3-6 7-6h5M9 12c4 0 3 6 7 6h5M9 12h12",
  lock: "M5 11h14v9H5zM8 11V8a4 4 0 0 1 8 0v3",
  logout: "M10 4H5v16h5M10 12h10M16 8l4 4-4 4",
  message: "M4 5h16v11H10l-4 4v-4H4z",
  overview: "M3 12h4l3-7 4 14 3-7h4",
  plus: "M12 5v14M5 12h14",
  search: "M17 11a6 6 0 1 1-12 0 6 6 0 0 1 12 0M15.5 15.5L20 20",
  send: "M20 4L4 11l6 3 3 6zM10 14L20 4",
  streams: "M3 7c3-3 6-3 9 0s6 3 9 0M3 12c3-3 6-3 9 0s6 3 9 0M3 17c3-3 6-3 9 0s6 3 9 0",
  theme: "M20 14A8 8 0 1 1 10 4a6.5 6.5 0 0 0 10 10",
  tokens: "M12 15.5a4 4 0 1 1-8 0 4 4 0 0 1 8 0M11 12.5L20 4M16.5 7.5l3 3",
  trash: "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13M10 11v5M14 11v5",
  users: "M16 8a4 4 0 1 1-8 0 4 4 0 0 1 8 0M5 20c0-7 14-7 14 0",
};

/** @typedef {keyof typeof PATHS} IconName */

/** @param {IconName} name */
export function icon(name) {
  const attributes = { class: "icon", viewBox: "0 0 24 24", "aria-hidden": "true" };
  return svg("svg", attributes, svg("path", { d: PATHS[name] }));
}
