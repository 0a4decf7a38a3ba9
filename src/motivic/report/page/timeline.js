// The zoomable time axis that the lanes share. The browser scrolls an empty strip as long as the
// zoomed piece, while the canvases stay put and draw only what is in sight.

// In pixels. A piece opens whole if its bars are not too narrow, and otherwise at an easy size.
const NARROW_BAR = 26;
const EASY_BAR = 48;

const byId = (id) => document.getElementById(id);

class Timeline {
  scroller = byId("timeline");
  margin = 36;
  start = timing.start;
  span = null;

  constructor(onChange) {
    this.onChange = onChange;
    this.scroller.addEventListener("scroll", () => {
      // Scroll positions are rounded, so one that `show` set says nothing new.
      if (this.scroller.scrollLeft === this.ownScroll) return;
      this.ownScroll = null;
      this.start = timing.start + this.scroller.scrollLeft / this.view.scale;
      onChange();
    });
    // A pinch on a trackpad arrives as a wheel with the Control key.
    const zoomByWheel = (event) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      const x = event.clientX - this.scroller.getBoundingClientRect().left;
      this.zoom(Math.exp(-clamp(event.deltaY, -30, 30) / 100), this.view.quarters(x));
    };
    this.scroller.addEventListener("wheel", zoomByWheel, { passive: false });
    new ResizeObserver(() => this.layOut()).observe(this.scroller);
  }

  get view() {
    return new View(
      timing,
      this.start,
      this.start + (this.span ?? timing.end - timing.start),
      this.margin,
      this.width,
    );
  }

  layOut() {
    this.width = this.scroller.clientWidth;
    if (!this.width) return; // a notebook may load the page out of sight
    byId("lanes").style.width = `${this.width}px`;
    const room = this.width - this.margin;
    const openingBars = room / timing.barCount >= NARROW_BAR ? timing.barCount : room / EASY_BAR;
    this.show(this.start, this.span ?? openingBars * timing.meanBar);
  }

  show(start, span = this.span) {
    const whole = timing.end - timing.start;
    this.span = clamp(span, Math.min(whole, 2 * timing.meanBar), whole);
    this.start = clamp(start, timing.start, timing.end - this.span);
    const { scale } = this.view;
    byId("extent").style.width = `${Math.round(this.margin + whole * scale)}px`;
    this.scroller.scrollLeft = (this.start - timing.start) * scale;
    this.ownScroll = this.scroller.scrollLeft;
    this.onChange();
  }

  /** Zooms in by a factor, keeping the time `anchor` where it is on the screen. */
  zoom(factor, anchor) {
    const share = (anchor - this.start) / this.span;
    this.show(this.start, this.span / factor);
    this.show(anchor - share * this.span);
  }

  shows(quarters) {
    return quarters >= this.start - 0.01 && quarters < this.start + this.span;
  }

  centre(quarters) {
    this.show(quarters - this.span / 2);
  }

  /** Scrolls, if need be, to bring a passage into sight, or the start of a long one. */
  reveal({ start, end }) {
    if (start >= this.start - 0.01 && end <= this.start + this.span + 0.01) return;
    this.show(start - Math.max(0, this.span - (end - start)) / 2);
  }
}
