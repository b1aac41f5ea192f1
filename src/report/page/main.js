// The page's frame. A report gives it a title, a few totals, perhaps a section to lead with, its
// concerns and its other sections.

// A concern has a kind, a subject, a text, a gravity (2 for the gravest) and perhaps `open`.
function concernsSection(concerns, allClear) {
  const list = el("div");
  const item = (concern) =>
    el(
      "li",
      el(`span.tag.gravity${concern.gravity}`, concern.kind),
      el(
        "div",
        concern.open ? button(concern.subject, concern.open, "link") : el("b", concern.subject),
        " ",
        concern.text,
      ),
    );
  const kinds = [["All", concerns], ...grouped(concerns, (concern) => concern.kind)];
  const show = (kind) =>
    refill(
      list,
      paged(kinds[kind][1], 5, (shown) => el("ul.concerns", shown.map(item))),
    );
  const names = kinds.map(([kind, own]) => `${kind} (${count(own.length)})`);
  return section(
    "concerns",
    "Needs a look",
    !concerns.length && allClear,
    concerns.length > 5 && el(".controls", choiceField("Show", names, 0, show)),
    show(0),
  );
}

function runSection(run) {
  const files = run.files.map((file) => [file.path, count(file.cells)]);
  const options = Object.entries(run.options).map(([name, value]) => [`--${name}`, value]);
  return section(
    "run",
    "This run",
    `Made by cellarbor ${run.version} ${run.command}. run.json, in the same folder, has the rest.`,
    el(
      ".halves",
      el(
        "div",
        pagedTable(files, 10, ["File", "#Cells"]),
        run.file_count > files.length && el("p.note", `and ${run.file_count - files.length} more`),
      ),
      options.length > 0 && el("div", table(["Option", "Value"], options)),
    ),
  );
}

function showPage() {
  const data = JSON.parse(document.getElementById("data").textContent);
  const report = data.pairs ? treeReport(data) : labelsReport(data);
  const concerns = byFalling(report.concerns, (concern) => concern.gravity);
  const sections = [
    report.lead,
    concernsSection(concerns, report.allClear),
    ...report.sections,
    runSection(data.run),
  ].filter(Boolean);
  const link = (part) => el("a", {href: `#${part.id}`}, part.firstChild.textContent);
  document.title = `${report.title} · cellarbor`;
  document.body.append(
    el(
      "header",
      el("div", el("p.brand", `cellarbor ${data.run.command}`), el("h1", report.title)),
      el(
        "dl.totals",
        report.totals.map(([value, name]) => el("div", el("dt", name), el("dd", value))),
      ),
    ),
    el("nav", el("div", sections.map(link))),
    el("main", sections),
    el("div", {id: "tip", role: "tooltip", hidden: ""}),
  );
  Promise.resolve(report.map?.ready).then(() => document.body.classList.add("ready"));
}

addEventListener("DOMContentLoaded", showPage);
