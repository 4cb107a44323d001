// Correcting the text and the speaker. Each keystroke goes to the server, so there is nothing to confirm or to lose.

import { byId } from "./dom.js";
import { send } from "./outbox.js";
import { play } from "./player.js";
import { canWrite, set, state, watch } from "./state.js";

const KEYS = ["text", "speaker"];

let visit = null; // To a box: the clip as it was before the first keystroke, and a name for the drafts.

export const isTyping = () => KEYS.some((key) => byId(key) === document.activeElement);

export function startTyping() {
  for (const key of KEYS) {
    const box = byId(key);
    box.addEventListener("input", () => type(key));
    box.addEventListener("keydown", (event) => onKey(event, key));
    box.addEventListener("blur", () => (visit = null));
  }
  watch(["overview"], () => KEYS.forEach((key) => (byId(key).readOnly = !canWrite())));
  watch(["clip"], drawBoxes);
}

export function focusBox(key) {
  if (!state.clip || !canWrite()) return;
  const box = byId(key);
  box.focus();
  box.setSelectionRange(key === "text" ? box.value.length : 0, box.value.length);
}

/** `seen` is the clip as the user saw it, by which the server tells whether someone else has changed it. */
export function correct(key, value, seen = state.clip, typing = null) {
  send("correct", { id: seen.id, key, value, stored: seen.stored[key], shown: seen[key], typing });
  set({ clip: { ...state.clip, [key]: value } });
}

export function revert() {
  for (const key of KEYS) {
    if (state.clip[key] !== state.clip.stored[key]) correct(key, state.clip.stored[key]);
  }
}

function type(key) {
  visit ??= { seen: state.clip, name: crypto.randomUUID() };
  correct(key, byId(key).value.toWellFormed(), visit.seen, visit.name);
}

function onKey(event, key) {
  // An input method has its own use for these keys.
  if (event.isComposing || !["Enter", "Escape"].includes(event.key)) return;
  event.preventDefault();
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) return play(0);
  if (event.key === "Escape" && visit) {
    byId(key).value = visit.seen[key];
    type(key);
  }
  byId("list").focus();
}

function drawBoxes() {
  if (visit?.seen.id !== state.clip?.id) visit = null;
  for (const key of KEYS) {
    const [box, value] = [byId(key), state.clip?.[key] ?? ""];
    const isBeingTyped = visit && box === document.activeElement;
    if (!isBeingTyped && box.value !== value) box.value = value;
  }
}
