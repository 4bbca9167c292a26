// Which cards a visitor has really seen: at least half of one, while the page stood still.

const STANDING_STILL = 1000; // milliseconds

/** Report each card of a map to {item, shelf} once, and return a function that stops this. */
function watchCards(shown, areLogged) {
  const inView = new Set();
  let timer;

  function wait() {
    clearTimeout(timer);
    timer = setTimeout(send, STANDING_STILL);
  }

  function send() {
    if (!inView.size) return;
    if (document.hidden || !areLogged()) return wait();
    const seen = [...inView].map((card) => shown.get(card));
    report(seen.map(({ item, shelf }) => ({ event: "impression", item_id: item.item_id, list_id: shelf.list_id })));
    for (const card of inView) watcher.unobserve(card);
    inView.clear();
  }

  function notice(entries) {
    for (const { target, intersectionRatio } of entries) {
      if (intersectionRatio >= 0.5) inView.add(target);
      else inView.delete(target);
    }
    wait();
  }

  const watcher = new IntersectionObserver(notice, { threshold: 0.5 });
  for (const card of shown.keys()) watcher.observe(card);
  return () => {
    watcher.disconnect();
    clearTimeout(timer);
  };
}
