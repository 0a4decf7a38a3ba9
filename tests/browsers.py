"""What the pages' tests need around a browser: a clock and an ear for the sound, and a driver for Firefox."""

import json
import socket
import subprocess
import time
from base64 import b64decode

import numpy as np

CHROMIUM_FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
TAB, ENTER, SHIFT, CONTROL, DOWN = "\ue004", "\ue007", "\ue008", "\ue009", "\ue015"  # as WebDriver has them
RATE = 12_000
# Has the page play into an offline context, whose clock moves only when a test says `advance(seconds)`.
STUDIO = f"""
    let now = 0.5;
    // The room's echo is made of noise.
    let seed = 1;
    window.Math.random = () => (seed = (seed * 48271) % 2147483647) / 2147483647;
    const timers = new Map();
    window.struck = [];
    window.setInterval = (tick) => {{ const id = Symbol(); timers.set(id, tick); return id; }};
    window.clearInterval = (id) => timers.delete(id);
    window.AudioContext = class extends OfflineAudioContext {{
        constructor() {{ super(1, 6 * {RATE}, {RATE}); window.studio = this; }}
        get currentTime() {{ return now; }}
        resume() {{}}
    }};
    const {{ start }} = AudioBufferSourceNode.prototype;
    AudioBufferSourceNode.prototype.start = function (when) {{ struck.push(when); start.call(this, when); }};
    window.advance = async (seconds) => {{
        for (let step = 0; step < Math.round(seconds / 0.05); step++) {{
            now += 0.05;
            for (const tick of [...timers.values()]) tick();
        }}
        for (const frame of [1, 2]) await new Promise(requestAnimationFrame);
    }};
    window.record = async () => {{
        await advance(6);
        const samples = (await studio.startRendering()).getChannelData(0);
        const bytes = new Uint8Array(samples.buffer, samples.byteOffset, samples.byteLength);
        return btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
    }};
"""


def transcribe(recording):
    """The times, from the first, and the pitches of the notes in one line of music that `record()` gave."""
    samples = np.frombuffer(b64decode(recording), np.float32)
    assert 0.02 < np.abs(samples).max() < 1
    window, hop, pitches = RATE // 10, RATE // 200, np.arange(48, 90)
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(samples, (2 * window, 0)), window)[::hop]
    waves = np.exp(2j * np.pi * np.outer(np.arange(window) / RATE, 440 * 2 ** ((pitches - 69) / 12)))
    levels = np.abs((frames * np.hanning(window)) @ waves)
    # Firefox's limiter fades the very first note in, so an onset may be weak.
    gains = (levels[10:] - levels[:-10]).max(axis=1)
    near = np.lib.stride_tricks.sliding_window_view(np.pad(gains, 20), 41).max(axis=1)
    onsets = np.flatnonzero((gains == near) & (gains > 0.22 * gains.max()))
    heard = pitches[(levels[onsets + 18] - levels[onsets - 4]).argmax(axis=1)]
    return ((onsets - onsets[0]) * hop / RATE).tolist(), heard.tolist()


class Firefox:
    """Headless Firefox, driven through Marionette. Playwright drives only its own build."""

    def __init__(self, program, folder):
        preferences = {
            "marionette.port": 0,
            "network.dns.disabled": True,
            "network.captive-portal-service.enabled": False,
            "network.connectivity-service.enabled": False,
            "browser.download.folderList": 2,
            "browser.download.dir": str(folder),
            "browser.download.alwaysOpenPanel": False,
        }
        lines = (f'user_pref("{name}", {json.dumps(value)});\n' for name, value in preferences.items())
        (folder / "user.js").write_text("".join(lines))
        command = [program, "--headless", "--marionette", "--no-remote", "--profile", folder]
        self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        self.folder = folder

    def connect(self):
        port = int(wait_for_file(self.folder / "MarionetteActivePort").read_text())
        self.socket = socket.create_connection(("127.0.0.1", port), timeout=120)
        self.stream = self.socket.makefile("rwb")
        self._receive()
        self.send("NewSession")
        self.send("SetWindowRect", width=1300, height=1000)

    def close(self):
        self.process.terminate()
        self.process.wait()

    def send(self, command, **parameters):
        message = json.dumps([0, 1, f"WebDriver:{command}", parameters]).encode()
        self.stream.write(b"%d:%s" % (len(message), message))
        self.stream.flush()
        _, _, error, result = self._receive()
        assert not error, error
        return result.get("value") if isinstance(result, dict) else result

    def _receive(self):
        length = b"".join(iter(lambda: self.stream.read(1) or b":", b":"))
        return json.loads(self.stream.read(int(length)))

    def run(self, script):
        return self.send("ExecuteScript", script=script, args=[], sandbox=None)

    def _find(self, selector):
        return next(iter(self.send("FindElement", using="css selector", value=selector).values()))

    def click(self, selector):
        self.send("ElementClick", id=self._find(selector))

    def text(self, selector):
        return self.send("GetElementText", id=self._find(selector))

    def press(self, keys):
        """One after another. A leading Shift or Control is held meanwhile."""
        moves = [(move, key) for key in keys for move in ("keyDown", "keyUp")]
        if keys[0] in (SHIFT, CONTROL):
            moves.append(moves.pop(1))
        strokes = [{"type": move, "value": key} for move, key in moves]
        self.send("PerformActions", actions=[{"type": "key", "id": "keyboard", "actions": strokes}])


def wait_for_file(path):
    deadline = time.monotonic() + 120
    while not (path.exists() and path.stat().st_size):
        assert time.monotonic() < deadline, f"{path} was not written"
        time.sleep(0.05)
    return path
