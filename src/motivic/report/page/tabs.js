// A tab for each part.

/** Makes the tabs and opens the first. `onOpen` is given the part. */
function showTabs(tabParts, onOpen) {
  const tabs = tabParts.map((part, index) => {
    const tab = Object.assign(document.createElement("button"), {
      id: `tab-${index}`,
      textContent: part.name,
    });
    tab.setAttribute("role", "tab");
    tab.setAttribute("aria-controls", "panel");
    tab.addEventListener("click", () => open(index));
    tab.addEventListener("keydown", (event) => {
      const target = { ArrowLeft: index - 1, ArrowRight: index + 1, Home: 0, End: -1 }[event.key];
      if (target === undefined || event.altKey || event.metaKey) return;
      event.preventDefault();
      open((target + tabs.length) % tabs.length).focus();
    });
    return tab;
  });

  function open(index) {
    tabs.forEach((tab, other) => {
      tab.setAttribute("aria-selected", other === index);
      tab.tabIndex = other === index ? 0 : -1;
    });
    byId("panel").setAttribute("aria-labelledby", tabs[index].id);
    onOpen(tabParts[index]);
    return tabs[index];
  }

  byId("tabs").append(...tabs);
  open(0);
}
