// The dialog that lists the dataset's versions, and restores one.

import { get, post } from "./api.js";
import { byId, element, fill, say } from "./dom.js";
import * as format from "./format.js";
import { showOutcome } from "./saving.js";

const dialog = byId("versions");

export async function showVersions() {
  const versions = await get("versions");
  fill(byId("versions-list"), versions.map((version, position) => entry(version, position === 0)));
  say("versions-error", null);
  dialog.showModal();
}

function entry({ number, time, command, utterances, hours, changes, tags }, isCurrent) {
  const when = time && new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
  const facts = [when, format.amount({ clips: utterances, seconds: hours * 3600 })];
  return element(
    "div.entry.version",
    {},
    element(
      "div",
      {},
      element("b", {}, `Version ${number}`),
      isCurrent && element("span.badge.good", {}, "current"),
      tags.map((tag) => element("span.badge", {}, tag)),
      element("p.faint", {}, facts.filter(Boolean).join(" · ")),
      changes.map((change) => element("p", {}, change)),
      element("p.id", {}, command),
    ),
    !isCurrent && element("button.writes", { onclick: (event) => restore(number, event.target) }, "Restore"),
  );
}

async function restore(number, button) {
  button.disabled = true;
  try {
    const outcome = await post("restore", number);
    dialog.close();
    showOutcome(`Restored version ${number}`, outcome);
  } catch (error) {
    say("versions-error", error.message);
    button.disabled = false;
  }
}
