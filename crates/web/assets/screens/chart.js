// A chart is one stop for the Tab key, and the arrow keys move between its bars.

document.addEventListener("keydown", (event) => {
  const bar = event.target;
  if (!(bar instanceof SVGAElement) || event.altKey || event.ctrlKey || event.metaKey) return;
  const [first, last] = [bar.parentNode?.firstElementChild, bar.parentNode?.lastElementChild];
  /** @type {Record<string, Element | null | undefined>} */
  const targets = {
    ArrowLeft: bar.previousElementSibling,
    ArrowRight: bar.nextElementSibling,
    Home: first,
    End: last,
    // The last bar is the chart's stop, so going on from there leaves the chart.
    Tab: last,
  };
  const target = targets[event.key];
  if (!(target instanceof SVGAElement)) return;
  target.focus();
  if (event.key !== "Tab") event.preventDefault();
});
