"use strict";
// Until the next page has loaded, a second key or click would answer for the wrong picture.
let leaving = false;
addEventListener("pageshow", () => { leaving = false; });

// Typed text goes to the server, since a restart changes the address and so the browser's storage.
const unkept = new Set();
let keeping = null;

async function keep() {
  let kept = true;
  for (const form of unkept) {
    unkept.delete(form);
    const fields = [...form.elements].filter((field) => field.name && !["password", "submit"].includes(field.type));
    const body = new URLSearchParams(fields.map((field) => [field.name, field.value]));
    kept = await fetch(form.dataset.draft, { method: "POST", body }).then((reply) => reply.ok, () => false);
  }
  keeping = null;
  document.querySelector("#not-kept").hidden = kept;
  document.querySelector("#kept")?.toggleAttribute("hidden", !kept);
}

addEventListener("input", ({ target }) => {
  if (!target.form?.dataset.draft || target.type === "password") return;
  unkept.add(target.form);
  keeping ??= keep();
});

addEventListener("beforeunload", (event) => {
  if (keeping || (!leaving && !document.querySelector("#not-kept").hidden)) event.preventDefault();
});

addEventListener("click", (event) => {
  const link = event.target.closest("a");
  if (!keeping || !link || link.target) return;
  event.preventDefault();
  keeping.then(() => link.click());
});

addEventListener("submit", (event) => {
  if (leaving || keeping) {
    event.preventDefault();
    keeping?.then(() => setTimeout(() => event.target.requestSubmit(event.submitter)));
    return;
  }
  leaving = true;
  if (event.submitter?.name !== "cancel") event.target.querySelector("#busy")?.removeAttribute("hidden");
});

addEventListener("keydown", (event) => {
  if (leaving || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  const target = [...document.querySelectorAll("[data-key]")]
    .find((element) => element.dataset.key === event.key.toLowerCase());
  if (!target) return;
  event.preventDefault();
  target.click();
  leaving = true;
});
