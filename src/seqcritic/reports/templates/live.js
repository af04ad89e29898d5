// Training touches this file every few seconds. If that has ceased, it was killed.
const settings = document.querySelector("#progress").dataset;
if (settings.own && location.pathname.endsWith("/report.html")) {
  const silent = (Date.now() - Date.parse(document.lastModified)) / 1000;
  document.body.dataset.state = silent > settings.silent ? "killed" : "live";

  const details = [...document.querySelectorAll("details[id]")];
  details.forEach((each) => (each.open ||= history.state?.includes(each.id)));
  setInterval(() => {
    if (!getSelection().isCollapsed) return;
    history.replaceState(details.filter((each) => each.open).map((each) => each.id), "");
    location.reload();
  }, 1000 * settings.refresh);
}
