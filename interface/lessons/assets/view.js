"use strict";
// Dark mode and the projector layout. They are kept in the address, as ?dark=1&projector=1,
// because a browser may give each local file a storage of its own.
const byId = (id) => document.getElementById(id);
const settings = new URLSearchParams(location.search);
const prefersDark = matchMedia("(prefers-color-scheme: dark)");

function applyView() {
  for (const [name, usual] of [["dark", prefersDark.matches], ["projector", false]]) {
    const on = settings.has(name) ? settings.get(name) !== "0" : usual;
    document.documentElement.dataset[name] = on;
    byId(name).hidden = false;
    byId(name).setAttribute("aria-pressed", on);
    byId(name).onclick = () => {
      settings.set(name, Number(!on));
      history.replaceState(null, "", `?${settings}${location.hash}`);
      applyView();
      dispatchEvent(new Event("resize"));
    };
  }
  for (const link of document.querySelectorAll('a:not([href^="#"])')) link.search = settings;
}
prefersDark.addEventListener("change", applyView);
applyView();
