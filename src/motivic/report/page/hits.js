// Starts the page of search hits.

function showPassage(row, index) {
  const passage = data.passages[index];
  const [canvas, cursor, button] = ["canvas", ".cursor", "button"].map((name) => row.querySelector(name));
  const timing = new Timing(passage.timing);
  const excerpt = { start: timing.start, end: timing.end, notes: unpackNotes(passage.notes) };
  const view = () => new View(timing, timing.start, timing.end, 30, canvas.clientWidth);

  keepPainted(canvas, index, () => {
    const pen = freshPen(canvas);
    const axis = new PitchAxis(excerpt.notes, 0, pen.height, 24);
    drawRollPaper(pen, view(), axis);
    view().clip(pen);
    pen.fillStyle = getComputedStyle(canvas).getPropertyValue("--fill");
    drawNotes(pen, view(), axis, excerpt.notes);
    pen.fillStyle = index ? data.hitColour : data.queryColour;
    drawNotes(pen, view(), axis, unpackNotes(passage.marked));
  });

  function playOrStop() {
    if (button.classList.contains("playing")) return player.stop();
    player.play([excerpt], timing, (quarters) => {
      showPlaying(button, quarters !== null);
      placeCursor(cursor, view(), quarters);
    });
  }
  button.addEventListener("click", playOrStop);
  canvas.addEventListener("click", playOrStop);
}

document.querySelectorAll(".passage").forEach(showPassage);

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "Escape") player.stop();
  if (event.key.toLowerCase() === "l") loopButton.click();
});
