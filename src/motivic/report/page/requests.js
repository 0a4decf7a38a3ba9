// How a page asks the workbench that serves it, and gives it a file to open.

import { byId } from "./elements.js";

const STOPPED = "Motivic has stopped. Start it again, and use the address that it opens.";

/** The response. A failure is thrown with the workbench's message, and its `status` if it answered. */
export async function request(address, options = {}) {
  const response = await fetch(address, options).catch(() => null);
  if (response?.ok) return response;
  const { message = STOPPED } = (await response?.json().catch(() => null)) ?? {};
  throw Object.assign(new Error(message), { status: response?.status });
}

/** Opens the first of some files. `say` is told what is going on, and what went wrong. */
export async function openFile(files, say) {
  if (!files.length) return;
  const address = `${byId("home").getAttribute("href")}files?${new URLSearchParams({ name: files[0].name })}`;
  say(`Opening ${files[0].name}…`);
  try {
    location.assign((await (await request(address, { method: "POST", body: files[0] })).json()).address);
  } catch (error) {
    say(error.message);
  }
}

/** Lets a file be dropped anywhere on the page. */
export function takeDrops(say) {
  const hasFiles = (event) => event.dataTransfer.types.includes("Files");
  addEventListener("dragover", (event) => hasFiles(event) && event.preventDefault());
  addEventListener("drop", (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    openFile(event.dataTransfer.files, say);
  });
}
