// "/" goes to the search box, "j" and "k" move between rows, and Ctrl+Enter sends a form.

document.addEventListener("keydown", (event) => {
  const chord = event.ctrlKey || event.metaKey;
  if (event.target.matches("input, textarea, select")) {
    if (chord && event.key === "Enter") event.target.form.requestSubmit();
    return;
  }
  const target = chord || event.altKey ? null : destination(event.key);
  if (!target) return;
  event.preventDefault();
  target.focus();
});

function destination(key) {
  if (key === "/") return document.querySelector("[type=search]");
  const rows = [...document.querySelectorAll("[data-row]")];
  const lies = (side) => (row) => document.activeElement.compareDocumentPosition(row) & side;
  if (key === "j") return rows.find(lies(Node.DOCUMENT_POSITION_FOLLOWING));
  if (key === "k") return rows.findLast(lies(Node.DOCUMENT_POSITION_PRECEDING));
}
