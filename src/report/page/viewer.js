// Draws one series' forecasts against its actuals. User-supplied text is inserted only as text nodes.
"use strict";
(() => {
  const viewer = document.getElementById("viewer");
  if (!viewer) return;
  const data = JSON.parse(document.getElementById("forecasts").textContent);
  const [seriesMenu, modelMenu, horizonMenu] = viewer.querySelectorAll("select");
  const [chart, legend, readout] = ["chart", "legend", "readout"].map((name) =>
    viewer.querySelector("." + name));
  const HEIGHT = 240, TOP = 8, FOOTER_HEIGHT = 22;
  const formatValue = (value) =>
    value === null ? "none" : value.toLocaleString("en", { maximumSignificantDigits: 8 }).replace("-", "−");

  function appendElement(parent, tag, attributes, text = "") {
    const element = document.createElementNS(parent.namespaceURI, tag);
    for (const name in attributes) element.setAttribute(name, attributes[name]);
    element.textContent = text;
    return parent.appendChild(element);
  }

  function computeTicks(low, high) {
    const minStep = (high - low) / 7, power = 10 ** Math.floor(Math.log10(minStep));
    const step = power * [1, 2, 5, 10].find((multiple) => multiple * power >= minStep);
    const first = Math.ceil(low / step);
    return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, i) => (first + i) * step);
  }

  // One horizon over all origins or, if there is only one origin, every horizon from it.
  function selectLines(series) {
    const hasOneOrigin = series.origins.length === 1, horizon = horizonMenu.selectedIndex;
    const selectValues = (grid) => (hasOneOrigin ? grid.flat() : grid[horizon]);
    const targets = selectValues(data.horizons.map((h) => series.origins.map((origin) => origin + h)));
    const getForecasts = (model) => selectValues(series.forecasts[data.models.indexOf(model)]);
    const lines = [{ name: "actual", className: "actual", values: selectValues(series.actuals) }];
    if (modelMenu.value !== viewer.dataset.benchmark) {
      lines.push({ name: modelMenu.value, className: "model", values: getForecasts(modelMenu.value) });
    }
    const name = viewer.dataset.benchmark;
    horizonMenu.parentElement.hidden = hasOneOrigin;
    return { targets, lines: [...lines, { name, className: "benchmark", values: getForecasts(name) }] };
  }

  function drawChart() {
    const series = data.series.find((series) => series.id === seriesMenu.value);
    const { targets, lines } = selectLines(series);
    const values = lines.flatMap((line) => line.values).filter((value) => value !== null);
    let low = values.reduce((a, b) => Math.min(a, b), values[0] ?? 0);
    let high = values.reduce((a, b) => Math.max(a, b), low);
    const margin = 0.05 * (high - low || Math.abs(high) || 1);
    [low, high] = [low - margin, high + margin];
    const ticks = computeTicks(low, high), width = viewer.clientWidth;
    const left = 12 + 7.7 * Math.max(...ticks.map((tick) => formatValue(tick).length));
    const computeX = (i) => left + (width - left - 4) *
      (targets.length > 1 ? (targets[i] - targets[0]) / (targets.at(-1) - targets[0]) : 0.5);
    const computeY = (value) => TOP + (HEIGHT - TOP - FOOTER_HEIGHT) * (high - value) / (high - low);

    chart.replaceChildren();
    legend.replaceChildren();
    chart.setAttribute("viewBox", `0 0 ${width} ${HEIGHT}`);
    for (const tick of ticks) {
      appendElement(chart, "path", { class: "grid", d: `M${left} ${computeY(tick)}H${width}` });
      appendElement(chart, "text", { x: left - 6, y: computeY(tick) + 4, "text-anchor": "end" }, formatValue(tick + 0));
    }
    let nextFreeX = 0;
    targets.forEach((target, i) => {
      const half = 3.9 * data.dates[target].length;
      if (computeX(i) - half < nextFreeX || computeX(i) + half > width) return;
      appendElement(chart, "text", { x: computeX(i), y: HEIGHT - 5, "text-anchor": "middle" }, data.dates[target]);
      nextFreeX = computeX(i) + half + 24;
    });
    for (const { name, className, values } of lines) {
      // The empty stroke keeps a value between two gaps visible.
      const formatSegment = (value, i) => value === null ? ""
        : `${(values[i - 1] ?? null) === null ? "M" : "L"}${computeX(i)} ${computeY(value)}h0`;
      appendElement(chart, "path", { class: className, d: values.map(formatSegment).join("") });
      appendElement(legend, "span", { class: className }, name);
    }
    const cursor = appendElement(chart, "path", { class: "cursor" });
    readout.textContent = series.cut ? `The latest ${series.origins.length} origins.` : "";
    chart.onpointermove = (event) => {
      const getDistance = (i) => Math.abs(computeX(i) - event.clientX + chart.getBoundingClientRect().left);
      const nearestIndex = targets.reduce((best, _, i) => (getDistance(i) < getDistance(best) ? i : best), 0);
      cursor.setAttribute("d", `M${computeX(nearestIndex)} ${TOP}V${HEIGHT - FOOTER_HEIGHT}`);
      readout.textContent = data.dates[targets[nearestIndex]] + ": " +
        lines.map((line) => `${line.name} ${formatValue(line.values[nearestIndex])}`).join(" · ");
    };
  }

  document.addEventListener("click", (event) => {
    const cell = event.target.closest("[data-series]");
    if (!cell) return;
    const selectOption = (menu, value) => {
      if ([...menu.options].some((option) => option.value === value)) menu.value = value;
    };
    selectOption(seriesMenu, cell.dataset.series);
    selectOption(modelMenu, cell.dataset.model);
    selectOption(horizonMenu, cell.dataset.horizon);
    drawChart();
    viewer.scrollIntoView({ block: "nearest", behavior: "smooth" });
  });
  viewer.addEventListener("change", drawChart);
  window.addEventListener("resize", drawChart);
  viewer.hidden = false;
  drawChart();
})();
