import { explain, get, poll } from "../common/api.js";
import { byId, setText } from "../common/dom.js";
import { MapPair } from "../sensors/maps.js";
import { moment, people, percent, second } from "../common/words.js";

const FRAME_MS = 250;
const maps = new MapPair(byId("clip-maps"));
const position = byId("position");

let openId = null;
let pictures = null;
let stopLoading;
let playing;

// Why the open clip cannot be labelled yet, if so.
export const obstacle = () => (pictures ? "" : "A clip can be labelled once it plays.");

export function open(clip, onLoaded) {
  if (clip.id === openId) return;
  close();
  openId = clip.id;
  maps.excludedM = clip.excluded_ranges_m;
  setText(byId("clip-name"), clip.sensor);
  const length = Math.round(clip.end_utc_s - clip.start_utc_s);
  const skew = clip.skewed ? " The sensor's clock was off, so retraining leaves this clip out." : "";
  const said = clip.count === null ? "had no count" : `counted ${people(clip.count)}, ${percent(clip.confidence)} sure`;
  setText(byId("clip-about"), `${length} s from ${moment(clip.start_utc_s)}. When it was kept, the model (${clip.model}) ${said}.${skew}`);
  const start = (answer) => {
    stopLoading();
    pictures = answer;
    Object.assign(position, { max: answer.utc_s.length - 1, value: 0 });
    draw();
    onLoaded();
  };
  stopLoading = poll(5000, () => get(`clips/${clip.id}`), start, (error) => maps.clear(explain(error)));
}

export function close() {
  stopLoading?.();
  openId = pictures = null;
  maps.clear("Loading");
  setText(byId("clip-readout"), "");
}

function draw() {
  if (!pictures) return;
  const frame = position.valueAsNumber;
  const count = pictures.counts[frame];
  maps.draw(pictures.maps, frame);
  setText(byId("clip-readout"), `${second(pictures.utc_s[frame])}: ${count === null ? "unknown" : `counted ${people(count)}`}`);
}

function play(wanted) {
  playing = wanted;
  setText(byId("play"), playing ? "Pause" : "Play");
}

setInterval(() => {
  if (!playing || !pictures || document.hidden) return;
  position.value = (position.valueAsNumber + 1) % pictures.utc_s.length;
  draw();
}, FRAME_MS);
play(!matchMedia("(prefers-reduced-motion)").matches);
byId("play").addEventListener("click", () => play(!playing));
position.addEventListener("input", () => {
  play(false);
  draw();
});
