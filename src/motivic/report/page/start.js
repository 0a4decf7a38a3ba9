// The workbench's lists of files and pieces.

import { allOf, byId } from "./elements.js";
import { openFile, takeDrops } from "./requests.js";

const tell = (text) => (byId("message").textContent = text);

takeDrops(tell);
byId("choose").onclick = () => byId("file").click();
byId("file").onchange = async () => {
  await openFile(byId("file").files, tell);
  byId("file").value = "";
};
for (const link of allOf("li a")) link.onclick = () => void tell(`Opening ${link.textContent}…`);
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
document.body.classList.add("ready");
