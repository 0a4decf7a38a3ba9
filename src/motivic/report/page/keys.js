// Gives keys to their actions, without taking any that a focused control or the browser needs.

/** `actions` maps each key, with letters in lower case, to a function of the event. */
function listenToKeys(actions) {
  // After a click on a card, Space should stop the music; after tabbing to a button, it should press it.
  let focusedByPointer = false;
  document.addEventListener("pointerdown", () => (focusedByPointer = true));

  document.addEventListener("keydown", (event) => {
    const { key, target } = event;
    if (key === "Tab") focusedByPointer = false;
    if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey || target.matches("select"))
      return;
    const presses = key === "Enter" || key === " ";
    if (presses && target.matches("button") && !focusedByPointer) return;
    if ((key === "Home" || key === "End") && target.id !== "timeline") return;
    const action = actions[key.length === 1 ? key.toLowerCase() : key];
    if (!action) return;
    event.preventDefault();
    if (!(presses && event.repeat)) action(event);
  });
}
