// Shows the forecast that the menu selects.
"use strict";
document.getElementById("forecast-menu")?.addEventListener("change", ({ target }) => {
  document.querySelectorAll(".forecast").forEach((forecast, index) => {
    forecast.hidden = index !== target.selectedIndex;
  });
});
