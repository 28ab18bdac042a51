// Dictating a message, and hearing an answer.

import { addText } from "./composer.js";
import { post } from "./requests.js";
import { onClick } from "./widgets.js";

const player = new Audio();
let recorder = null;
let untranscribed = null; // kept after a failure, so that it need not be spoken again
let playing = null;

async function busyWith(button, work) {
  button.ariaBusy = "true";
  try {
    return await work;
  } finally {
    button.ariaBusy = null;
  }
}

async function record(button) {
  if (!navigator.mediaDevices) {
    throw new Error("Browsers allow the microphone only over HTTPS or on localhost. Attach a recording instead.");
  }
  const stream = await busyWith(button, navigator.mediaDevices.getUserMedia({ audio: true }));
  recorder = new MediaRecorder(stream);
  const recorded = new Promise((resolve) => (recorder.ondataavailable = (event) => resolve(event.data)));
  recorder.start();
  button.ariaPressed = "true";
  const recording = await recorded;
  for (const track of stream.getTracks()) track.stop();
  [recorder, button.ariaPressed] = [null, "false"];
  return recording;
}

onClick("#record:not([aria-busy])", async (button) => {
  if (recorder) return recorder.stop();
  if (!untranscribed || !confirm("Try the last recording again? Cancel makes a new one.")) {
    untranscribed = await record(button);
  }
  const body = new FormData();
  body.append("files", untranscribed, "recording");
  addText((await busyWith(button, post("/chat/transcribe", body))).text);
  untranscribed = null;
});

addEventListener("beforeunload", (event) => (recorder || untranscribed) && event.preventDefault());

function silence() {
  player.pause();
  if (playing) playing.ariaPressed = null;
  playing = null;
}

player.onended = silence;

onClick("[data-speak]:not([aria-busy])", async (button) => {
  if (playing === button) return silence();
  const { audio } = await busyWith(button, post(button.dataset.speak));
  silence();
  player.src = audio;
  await player.play();
  [playing, button.ariaPressed] = [button, "true"];
});
