"use strict";
const form = document.querySelector("body > form");
const notice = document.getElementById("notice");
const cards = [...document.querySelectorAll("article")];
const diagrams = (n) => `${n.toLocaleString("en")} diagram${n === 1 ? "" : "s"}`;

function filter() {
  const wanted = [...new FormData(form)].filter(([, value]) => value);
  const passes = (card) => wanted.every(([key, x]) => card.dataset[key].split(" ").includes(x));
  for (const card of cards) card.toggleAttribute("hidden", !passes(card));
  const shown = cards.filter((card) => !card.hidden).length;
  const part = shown === cards.length ? "" : `${shown.toLocaleString("en")} of `;
  document.getElementById("count").textContent = part + diagrams(cards.length);
  document.getElementById("nothing").hidden = shown > 0;
}

let fading;
async function copy(button) {
  try {
    await navigator.clipboard.writeText(button.dataset.copy);
    notice.textContent = `${button.textContent} copied`;
    clearTimeout(fading);
    fading = setTimeout(() => (notice.textContent = ""), 2000);
  } catch {
    const dialog = document.querySelector("dialog");
    const area = dialog.querySelector("textarea");
    area.value = button.dataset.copy;
    dialog.showModal();
    area.select();
  }
}

// A browser opens a link to a local file and does not save it, so the card's own SVG is offered.
function offer(link) {
  if (link.href.startsWith("blob:")) return;
  const source = new XMLSerializer().serializeToString(link.closest("article").querySelector("svg"));
  link.download = link.getAttribute("href").split("/").pop();
  link.href = URL.createObjectURL(new Blob([source], { type: "image/svg+xml" }));
}

document.querySelector("main").addEventListener("click", ({ target }) => {
  if (target.matches("[data-copy]")) copy(target);
  if (target.matches("a[download]")) offer(target);
});
form.addEventListener("change", filter);
addEventListener("pageshow", filter); // By then the browser has restored the menus.
