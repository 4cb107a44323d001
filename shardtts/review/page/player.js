// The open clip's sound, waveform and mel.

import { address, get, onlyLatest } from "./api.js";
import { byId, toast } from "./dom.js";
import { remembered, state, watch } from "./state.js";

const END_SECONDS = 1.5;
const LEAST_PEAK = 0.1; // A quieter clip is not drawn larger, so that it looks quiet.

const audio = byId("audio");
const canvas = byId("waveform");
const latestWaveform = onlyLatest();
let loaded = null;
let waveform = null;

const queryFor = (id) => ({ id, stamp: state.overview.stamp });

export function startPlayer() {
  const autoplay = byId("autoplay");
  autoplay.checked = remembered.get("autoplay") ?? true;
  autoplay.addEventListener("change", () => remembered.set("autoplay", autoplay.checked));
  byId("pictures").addEventListener("click", (event) => {
    const { left, width } = event.currentTarget.getBoundingClientRect();
    play(((event.clientX - left) / width) * state.clip.seconds);
  });
  for (const event of ["play", "pause", "seeked", "emptied"]) audio.addEventListener(event, drawPlace);
  new ResizeObserver(drawWaveform).observe(canvas);
  watch(["overview"], () => {
    const { hasAudio, hasMel } = state.overview;
    byId("player").hidden = !hasMel;
    byId("no-audio").hidden = hasAudio;
    for (const id of ["waveform", "playhead", "transport"]) byId(id).hidden = !hasAudio;
  });
  watch(["clip", "overview"], load);
}

/** From a time in seconds, or from where it is. */
export function play(from) {
  if (!state.overview.hasAudio || !state.clip) return;
  if (from !== undefined) audio.currentTime = Math.max(0, from);
  audio.play().catch((error) => {
    if (error.name !== "AbortError") toast(`This clip cannot be played: ${error.message}`); // Or the user moved on.
  });
}

export const togglePlaying = () => (audio.paused ? play() : audio.pause());

export const playEnd = () => play(state.clip?.seconds - END_SECONDS);

export const skip = (seconds) => play(audio.currentTime + seconds);

/** Into the browser's cache, so that the next clip sounds at once. Any fault is told when it is opened. */
export function preload(id) {
  const { hasAudio, hasMel } = state.overview;
  const paths = [...(hasAudio ? ["audio", "waveform"] : []), ...(hasMel ? ["mel"] : [])];
  for (const path of paths) {
    fetch(address(path, queryFor(id)), { priority: "low" })
      .then((response) => response.blob())
      .catch(() => {});
  }
}

async function load() {
  if (!state.clip) return audio.pause();
  const query = queryFor(state.clip.id);
  if (loaded === address("audio", query)) return;
  loaded = address("audio", query);
  if (state.overview.hasMel) byId("mel").src = address("mel", query);
  if (!state.overview.hasAudio) return;
  audio.src = loaded;
  waveform = null;
  drawPlace();
  drawWaveform();
  waveform = (await latestWaveform(get("waveform", query))) ?? waveform;
  drawWaveform();
}

let nextFrame;

function drawPlace() {
  const seconds = state.clip?.seconds ?? 0;
  byId("play").textContent = audio.paused ? "Play" : "Pause";
  byId("time").textContent = `${audio.currentTime.toFixed(2)} / ${seconds.toFixed(2)} s`;
  byId("playhead").style.left = `calc(${(100 * audio.currentTime) / seconds}% - 2px)`;
  cancelAnimationFrame(nextFrame);
  if (!audio.paused) nextFrame = requestAnimationFrame(drawPlace);
}

function drawWaveform() {
  const width = (canvas.width = canvas.clientWidth * devicePixelRatio);
  const height = (canvas.height = canvas.clientHeight * devicePixelRatio);
  if (!waveform) return;
  const [highest, lowest] = waveform;
  const peak = Math.max(LEAST_PEAK, ...highest, ...lowest.map(Math.abs));
  const point = (sample, index) => [(index / (highest.length - 1)) * width, height * (0.5 - (0.46 * sample) / peak)];
  const context = canvas.getContext("2d");
  for (const [x, y] of [...highest.map(point), ...lowest.map(point).reverse()]) context.lineTo(x, y);
  context.fillStyle = context.strokeStyle = getComputedStyle(canvas).color;
  context.fill();
  context.stroke();
}
