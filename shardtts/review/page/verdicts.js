// Marking as good, removing, and undoing.

import { post } from "./api.js";
import { byId, toast } from "./dom.js";
import * as format from "./format.js";
import { move, openAt, positionNearby } from "./list.js";
import { flush, send } from "./outbox.js";
import { isSettled, selectAgain } from "./selection.js";
import { set, state } from "./state.js";

export const toggleGood = () => toggle("good", "good");

export const toggleRemoved = () => toggle("remove", "removed");

/** A verdict goes on to the next clip. Taking one back does not. */
function toggle(key, property) {
  if (!state.clip) return;
  const value = !state.clip[property];
  send("flag", { id: state.clip.id, key, value });
  set({ clip: { ...state.clip, [property]: value } });
  if (value) move(1);
}

export async function removeSelection() {
  if (!isSettled() || byId("remove-selection").hidden) return;
  const [{ name }, removes] = [state.selection, state.query.show !== "removed"];
  toast(removes ? "Removing…" : "Bringing back…");
  await flush();
  const { status, clips } = await post(`selections/${name}/remove`, removes);
  set({ status });
  toast(`${removes ? "Removed" : "Brought back"} ${format.counted(clips, "clip")}. U undoes it.`);
}

export const undo = () => travel("undo", "Undone");

export const redo = () => travel("redo", "Done again");

async function travel(path, done) {
  await flush();
  const { status, step } = await post(path);
  set({ status });
  toast(step ? `${done}: ${describe(step)}` : `There is nothing to ${path}.`);
  if (step?.clips !== 1) return;
  const position = positionNearby(step.id);
  await (position === undefined ? selectAgain(step.id) : openAt(position));
}

function describe({ key, value, clips, id }) {
  const what = clips === 1 ? `\u2068${id}\u2069` : format.counted(clips, "clip");
  if (key === "remove") return `${value === true ? "removing" : "changing the removal of"} ${what}`;
  return key === "good" ? `the mark on ${what}` : `the ${key} of ${what}`;
}
