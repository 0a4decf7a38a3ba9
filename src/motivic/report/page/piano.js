// A small piano, synthesised so that the page needs no samples.

import { clamp } from "./lists.js";

const SAMPLE_RATE = 24000;

const frequencyOf = (pitch) => 440 * 2 ** ((pitch - 69) / 12);

/** One struck note: slightly stretched partials, the higher dying sooner, on two strings tuned a hair apart. */
function strikeStrings(audio, pitch) {
  const frequency = frequencyOf(pitch);
  const ringSeconds = clamp(2.2 * (220 / frequency) ** 0.55, 0.3, 3.5);
  const buffer = audio.createBuffer(1, Math.round(Math.min(5, 3 * ringSeconds) * SAMPLE_RATE), SAMPLE_RATE);
  const samples = buffer.getChannelData(0);
  const stiffness = 0.0003 * Math.sqrt(frequency / 220);
  for (let partial = 1; partial <= 14; partial++) {
    const hertz = frequency * partial * Math.sqrt(1 + stiffness * (partial ** 2 - 1));
    if (hertz > SAMPLE_RATE * 0.45) break;
    // The hammer hits an eighth of the way along the string, and its felt softens the highs.
    const level = Math.sin((Math.PI * partial) / 8) / partial ** 1.7 / (1 + (hertz / 2800) ** 2);
    const seconds = ringSeconds / (1 + 0.22 * (partial - 1));
    addPartial(samples, hertz * 1.0004, 0.6 * level, seconds / 5);
    addPartial(samples, hertz * 0.9996, 0.4 * level, seconds);
  }
  const attack = 0.003 * SAMPLE_RATE;
  for (let i = 0; i < attack; i++) samples[i] *= i / attack;
  const fade = samples.length >> 2;
  for (let i = 0; i < fade; i++) samples[samples.length - 1 - i] *= i / fade;
  return buffer;
}

/** Adds a decaying sine, by a recurrence that is far quicker than calling sin and exp for each sample. */
function addPartial(samples, hertz, level, decaySeconds) {
  const angle = (2 * Math.PI * hertz) / SAMPLE_RATE;
  const decay = Math.exp(-1 / (decaySeconds * SAMPLE_RATE));
  const [a, b] = [2 * decay * Math.cos(angle), -decay * decay];
  const audible = Math.min(samples.length, 7 * decaySeconds * SAMPLE_RATE);
  let previous = 0;
  let current = level * decay * Math.sin(angle);
  for (let i = 1; i < audible; i++) {
    samples[i] += current;
    const next = a * current + b * previous;
    previous = current;
    current = next;
  }
}

/** The echo of a small hall: dark noise that dies away. */
function roomEcho(audio) {
  const buffer = audio.createBuffer(2, Math.round(1.5 * audio.sampleRate), audio.sampleRate);
  for (const channel of [0, 1]) {
    const samples = buffer.getChannelData(channel);
    let noise = 0;
    for (let i = 0; i < samples.length; i++) {
      noise += 0.3 * (2 * Math.random() - 1 - noise);
      samples[i] = noise * Math.exp((-6 * i) / samples.length);
    }
  }
  return buffer;
}

export class Piano {
  constructor(audio) {
    this.audio = audio;
    this.strings = new Map();
    // Keeps full chords from clipping.
    const limiter = new DynamicsCompressorNode(audio, { threshold: -14, knee: 12, ratio: 12, attack: 0.002 });
    limiter.connect(new GainNode(audio, { gain: 0.85 })).connect(audio.destination);
    this.room = new GainNode(audio);
    this.room.connect(limiter);
    const echo = new ConvolverNode(audio, { buffer: roomEcho(audio) });
    this.room
      .connect(echo)
      .connect(new GainNode(audio, { gain: 0.35 }))
      .connect(limiter);
    this.hush();
  }

  /** The sound of a key. Three neighbouring keys share one, played a little faster or slower. */
  string(pitch) {
    const shared = 3 * Math.round(clamp(pitch, 21, 108) / 3);
    if (!this.strings.has(shared)) this.strings.set(shared, strikeStrings(this.audio, shared));
    return { buffer: this.strings.get(shared), playbackRate: 2 ** ((pitch - shared) / 12) };
  }

  /** Sounds a key between two times on the audio clock. */
  strike({ pitch, velocity }, from, to) {
    const { audio } = this;
    const force = velocity / 127;
    const source = new AudioBufferSourceNode(audio, this.string(pitch));
    const brightness = Math.min(2 * frequencyOf(pitch) + 600 + 6000 * force ** 2, 0.45 * audio.sampleRate);
    const felt = new BiquadFilterNode(audio, { type: "lowpass", frequency: brightness, Q: -3 });
    const damper = new GainNode(audio, { gain: 0.06 + 0.5 * force ** 1.6 });
    const place = new StereoPannerNode(audio, { pan: clamp((pitch - 62) / 80, -0.4, 0.4) });
    // The dampers fall slowly, like half a pedal, so that short notes join up.
    damper.gain.setTargetAtTime(0, to, 0.13);
    source.connect(felt).connect(damper).connect(place).connect(this.keys);
    source.start(from);
    source.stop(to + 0.8);
  }

  /** Fades out every note that sounds or is still to come. */
  hush() {
    const old = this.keys;
    if (old) {
      old.gain.setTargetAtTime(0, this.audio.currentTime, 0.02);
      setTimeout(() => old.disconnect(), 300);
    }
    this.keys = new GainNode(this.audio);
    this.keys.connect(this.room);
  }
}
