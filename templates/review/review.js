"use strict";
// Until the next page has loaded, a second key or click would answer for the wrong picture.
let leaving = false;
addEventListener("pageshow", () => { leaving = false; });

addEventListener("submit", (event) => {
  if (leaving) return event.preventDefault();
  leaving = true;
  event.target.querySelector("#busy")?.removeAttribute("hidden");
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

// Only an accepted risk needs its end date.
addEventListener("click", ({ target }) => {
  const until = target.name === "decision" && target.form.elements.until;
  if (until) until.required = target.value === "accepted";
});
