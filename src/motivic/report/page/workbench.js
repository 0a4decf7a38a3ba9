// What the report gains when the workbench serves it: corrections save themselves, and it exports and rebars.

import { actionMenu } from "./controls.js";
import { button, byId, fill, html } from "./elements.js";
import { foundLabels } from "./layers.js";
import { data } from "./music.js";
import { request, takeDrops } from "./requests.js";
import { analysisText, download, save } from "./saving.js";
import { state, update, view } from "./state.js";

const RETRY_MILLISECONDS = 3000;
const OUTDATED = 409;

let version = data.served?.version; // of the stored corrections, as this page last knew them
let saving = Promise.resolve();

const post = async (address, body) =>
  (await request(address, { method: "POST", body, headers: { "If-Match": version } })).json();

export const notify = (notice) => update({ notice });

/** Saves the latest labels once any earlier save is done. Never throws: `state.unsaved` says what failed. */
function saveSoon() {
  saving = saving.then(async () => {
    const { labels } = state;
    if (labels === state.saved) return update({ unsaved: null });
    try {
      const { home, facts, ...stored } = await post("corrections", analysisText(labels));
      version = stored.version;
      update({ saved: labels, unsaved: null, home, facts });
    } catch (error) {
      update({ unsaved: error });
      if (!error.status || error.status >= 500) setTimeout(saveSoon, RETRY_MILLISECONDS);
    }
  });
  return saving;
}

/** Does some `work` with the workbench once all is saved, and says so if either fails. */
export async function whenSaved(work) {
  await saveSoon();
  if (state.unsaved) return;
  notify(null);
  try {
    await work();
  } catch (error) {
    notify(error.message);
  }
}

export const askForPattern = (asked) => post("pattern", JSON.stringify({ ...asked, song: data.served.song }));

/** With a `metre`, a `downbeat`, neither, `undo` or `everyTrack`. The page is then made anew. */
export const changeBars = (asked) =>
  whenSaved(async () => {
    notify("Analysing anew…");
    await post("bars", JSON.stringify(asked));
    history.replaceState({ correcting: true }, "");
    location.reload();
  });

export const canUndoBars = () =>
  Boolean(data.served?.canUndoBars) && state.saved === foundLabels && version === data.served.version;

function exportMenu() {
  const stem = data.fileName.replace(/\.labels\.json$/, "");
  const fetched = (kind, ending) => () =>
    whenSaved(async () => download(await (await request(`export/${kind}`)).blob(), stem + ending));
  return actionMenu("Export", "Export…", [
    [() => print(), "Handout, to print or as PDF"],
    [fetched("report", ".motifs.html"), "This report, as one file"],
    [fetched("score", ".marked.musicxml"), "Marked score (MusicXML)"],
    [fetched("analysis", ".labels.json"), "Analysis file (JSON)"],
  ]);
}

function reloadWithoutAsking() {
  update({ saved: state.labels });
  location.reload();
}

/** A page with nothing unsaved catches up with another tab as soon as it is looked at. */
function catchUp() {
  saving = saving.then(async () => {
    if (document.hidden || state.labels !== state.saved) return;
    const stored = await request("version").then(
      (response) => response.json(),
      () => ({ version }),
    );
    if (stored.version !== version && state.labels === state.saved) location.reload();
  });
}

function drawNotice() {
  const { notice, unsaved } = state;
  const ways = unsaved && [
    button("button", "Download my version", save),
    unsaved.status === OUTDATED && button("button", "Discard it and reload", reloadWithoutAsking),
  ];
  fill(byId("notice"), unsaved ? [html("span", `Not saved. ${unsaved.message}`), ways] : notice);
}

export function startWorkbench() {
  takeDrops(notify);
  byId("export").append(exportMenu());
  view("labels", () => void (state.labels !== state.saved && saveSoon()));
  view("notice unsaved", drawNotice);
  view("labels saved unsaved", () => {
    const words = state.unsaved ? "Not saved" : state.labels === state.saved ? "Saved" : "Saving…";
    byId("saved").textContent = state.past.length || state.future.length ? words : "";
  });
  view(
    "facts",
    () =>
      state.facts &&
      fill(
        byId("facts"),
        state.facts.map((fact) => html("li", fact)),
      ),
  );
  addEventListener("focus", catchUp);
  document.addEventListener("visibilitychange", catchUp);
}
