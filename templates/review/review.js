"use strict";
// Until the next page has loaded, a second key or click would answer for the wrong picture.
let leaving = false;
addEventListener("pageshow", () => { leaving = false; });

// The second half of a double click would land on whatever the next page has under the pointer.
const DOUBLE_CLICK_MS = 800;
addEventListener("click", ({ detail, clientX, clientY }) => {
  if (detail) sessionStorage.clicked = `left: ${clientX}px; top: ${clientY}px`;
}, true);
if (sessionStorage.clicked) {
  const shield = Object.assign(document.createElement("div"), { id: "shield" });
  shield.style.cssText = sessionStorage.clicked;
  delete sessionStorage.clicked;
  document.documentElement.append(shield);
  addEventListener("DOMContentLoaded", () => setTimeout(() => shield.remove(), DOUBLE_CLICK_MS));
}

// Typed text goes to the server, since a restart changes the address and so the browser's storage.
// Only the field that changed is sent, and other tabs show it, so that none erases another's text.
const unkept = new Set();
const tabs = new BroadcastChannel("drafts");
let keeping = null;

async function keep() {
  const failed = [];
  for (const field of unkept) {
    unkept.delete(field);
    const body = new URLSearchParams([[field.name, field.value]]);
    const kept = await fetch(field.form.dataset.draft, { method: "POST", body }).then((reply) => reply.ok, () => false);
    if (!kept) failed.push(field);
  }
  failed.forEach((field) => unkept.add(field));
  keeping = null;
  document.querySelector("#not-kept").hidden = !failed.length;
  document.querySelector("#kept")?.toggleAttribute("hidden", failed.length > 0);
}

addEventListener("input", ({ target }) => {
  if (!target.form?.dataset.draft || ["password", "checkbox"].includes(target.type)) return;
  tabs.postMessage({ action: target.form.getAttribute("action"), name: target.name, value: target.value });
  unkept.add(target);
  keeping ??= keep();
});

tabs.onmessage = ({ data }) => {
  const field = document.querySelector(`form[action="${data.action}"] [name="${data.name}"]`);
  if (field) field.value = data.value;
};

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

// Enter presses the button that the field belongs to. If it has none, the form is sent with no
// decision in it, and the server asks for one. A field that leads speaks for the whole form once
// it is filled in, so that Enter never offers an approval to someone who has typed why they reject.
addEventListener("keydown", (event) => {
  const { form } = event.target;
  const leader = event.target.matches?.("input") && form?.querySelector("[data-leads]");
  const { dataset } = leader && leader.value.trim() ? leader : event.target;
  if (event.key !== "Enter" || event.isComposing || dataset?.enter === undefined) return;
  event.preventDefault();
  if (!event.repeat) form.requestSubmit(dataset.enter ? form.querySelector(dataset.enter) : null);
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
