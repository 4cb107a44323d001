// The dialog that shows the pending changes, and saves them as one version.

import { get, post } from "./api.js";
import { byId, element, fill, marked, say, spellingWarnings } from "./dom.js";
import * as format from "./format.js";
import { flush, send } from "./outbox.js";
import { select } from "./selection.js";
import { set, state } from "./state.js";

const FLAGGED_TITLES = { remove: "Removed", bring_back: "Brought back", good: "Good", not_good: "No longer good" };

const dialog = byId("changes");
const button = byId("confirm-save");

export async function showChanges(error = null) {
  await flush();
  const changes = await get("changes");
  const { obstacles, corrections, flagged, unplaced, ready } = changes;
  const section = (title, entries) => (entries.length ? [element("h3", {}, title), ...entries] : []);
  fill(
    byId("changes-list"),
    !ready && !obstacles.length && !unplaced.clips && element("p.empty", {}, "Nothing has changed."),
    section("These need you, and stay pending", obstacles.map(correctionEntry)),
    section(
      `No longer in the dataset, so saving forgets their marks and removals: ${format.count(unplaced.clips)}`,
      unplaced.first.map((id) => element("div.entry.brief", {}, element("bdi.id", {}, id))),
    ),
    section(`Corrected: ${format.count(corrections.length)}`, corrections.map(correctionEntry)),
    ...Object.entries(flagged).map(([kind, group]) =>
      section(`${FLAGGED_TITLES[kind]}: ${format.amount(group)}`, flaggedEntries(group)),
    ),
  );
  say("changes-error", error);
  byId("changes-summary").textContent = `The dataset will have ${format.amount(changes.kept)}.`;
  Object.assign(button, { textContent: `Save ${format.counted(ready, "change")}`, disabled: !ready });
  button.onclick = () => save(changes.revision);
  dialog.showModal();
  button.focus();
}

/** After a save or a restore. */
export function showOutcome(title, { status, notices }) {
  set({ status });
  byId("saved-title").textContent = title;
  fill(byId("notices"), notices.map((notice) => element("li", {}, notice)));
  byId("saved").showModal();
}

async function save(revision) {
  Object.assign(button, { textContent: "Saving…", disabled: true });
  try {
    const outcome = await post("save", revision);
    dialog.close();
    showOutcome(`Saved as version ${outcome.version}`, outcome);
  } catch (error) {
    say("changes-error", error.message);
    await showChanges(`Not saved: ${error.message}`);
  }
}

function correctionEntry({ id, key, marks: [was, now], stored, obstacle, warnings }) {
  const discard = () => {
    send("correct", { id, key, value: null });
    showChanges();
  };
  return element(
    "div.entry",
    {},
    element("p.id", {}, element("bdi", {}, id), ` · ${key}`),
    element("p.old", { dir: "auto" }, marked(was)),
    element("p.new", { dir: "auto" }, marked(now)),
    spellingWarnings(warnings),
    obstacle &&
      element(
        "div.problem.note",
        {},
        element("p", {}, obstacle),
        stored !== null && element("button", { onclick: () => openClip(id) }, "Open the clip"),
        element("button", { onclick: discard }, "Discard mine"),
      ),
  );
}

function flaggedEntries({ clips, first }) {
  const entries = first.map(([id, text]) =>
    element("div.entry.brief", {}, element("bdi.id", {}, id), element("bdi", {}, text)),
  );
  const more = clips - first.length;
  return more ? [...entries, element("p.entry.faint", {}, `and ${format.count(more)} more`)] : entries;
}

function openClip(id) {
  dialog.close();
  set({ query: { ...state.query, show: "changed", search: "", names: {}, ranges: {} } });
  select({ id, position: 0 });
}
