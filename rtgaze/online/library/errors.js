// A mistake in study.js would leave the page blank, with the reason only in the browser's console.
// This is a plain script, so that it runs even if a module cannot be parsed.
addEventListener("error", ({ message, filename, lineno }) => {
  if (document.body.children.length) return;
  const note = Object.assign(document.createElement("p"), { id: "rtgaze-error" });
  note.textContent = `The study cannot start. ${message} (${filename.split("/").pop()}, line ${lineno})`;
  document.body.append(note);
});
