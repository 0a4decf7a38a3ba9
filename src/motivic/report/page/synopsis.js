// The form in words, which can be read however narrow the timeline is: its name and why, and then its parts.

import { hear } from "./actions.js";
import { button, byId, fill, html, rove } from "./elements.js";
import { formNaming, keyOfSpan, layers } from "./layers.js";
import { capitalised, range, runsOf } from "./lists.js";
import { piece } from "./piece.js";
import { state, view } from "./state.js";
import { Axis, arePhrasesCrowded, trackWidth } from "./timeline.js";
import { badge, describe, ownName } from "./words.js";

const spansIn = (kind, { start, end }) =>
  layers()[kind].filter((span) => span.start + span.end > 2 * start && span.start + span.end < 2 * end);

/** Spans as the score has them. Each comes with its `playings` in a row, and repeat signs stand around those. */
function asWritten(spans) {
  const heardAt = ({ first, last }) => piece.firstHeardBars[(first + last) >> 1];
  const items = [];
  for (const run of runsOf(spans, (a, b) => a.isReplay && b.isReplay && heardAt(a) < heardAt(b))) {
    const before = items.slice(-run.length);
    const isPlayedBy = ({ span, playings }, { label, first, last }) =>
      label === span.label &&
      playings.length === before[0].playings.length &&
      piece.firstHeardBars.slice(first, last + 1).includes(heardAt(span));
    if (run[0].isReplay && run.every((span, i) => before[i] && isPlayedBy(before[i], span))) {
      for (const [i, span] of run.entries()) before[i].playings = [...before[i].playings, span];
      [before[0].opens, before.at(-1).closes] = [true, true];
    } else items.push(...run.map((span) => ({ span, playings: [span] })));
  }
  return items;
}

/** A span's button, between any repeat signs. */
function spanWords({ span, playings, opens, closes }, endings = []) {
  const name = ownName(span);
  const bars = piece.barRanges(...playings, ...endings) + (span.isReplay ? " again" : "");
  const words = [badge(span), name && html("span.name", name), html("span.bars", bars)];
  const attributes = { "data-passage": span.key, "data-focus": span.key, "aria-label": describe(span) };
  const sign = (text) => html("span.repeat-sign", text);
  const times = playings.length > 2 ? `×${playings.length}` : "";
  return [
    opens && sign("|:"),
    button("button", words, () => hear(span), attributes),
    closes && sign(`:|${times}`),
  ];
}

/** Each names its key where that is news. The last has the bars of any `endings` too. */
function sectionItems(sections, keyBefore, showsPhrases, endings = []) {
  return asWritten(sections).map((item, i, all) => {
    const [opening, choose, closing] = spanWords(item, i === all.length - 1 ? endings : []);
    const key = keyOfSpan(item.span);
    const isNews = key && key !== (i ? keyOfSpan(all[i - 1].span) : keyBefore);
    const letters = showsPhrases && spansIn("phrase", item.span).map(({ letter }) => letter);
    const phrases = letters && html("span.phrase-letters", letters.join(" "));
    return html("li", opening, choose, phrases, isNews && html("span.tonality", `in ${key}`), closing);
  });
}

/** A row, with the key in which it starts, and its sections if they say more. */
function divisionItem(item) {
  const sections = spansIn("section", item.span);
  const key = keyOfSpan(sections[0] ?? item.span);
  const addsName = ({ name }) => name && !item.span.name?.includes(name);
  const saysMore = !item.span.isReplay && (sections.length > 1 || sections.some(addsName));
  const endings = item.playings
    .flatMap(({ first, last }) => range(first, last))
    .filter((bar) => piece.numbers[bar] > piece.numbers[item.span.last])
    .map((bar) => ({ first: bar, last: bar }));
  const listed = html("ol.of-sections", saysMore && sectionItems(sections, key, false, endings));
  return html("li", html("div", spanWords(item)), html("span.tonality", key), listed);
}

/** For a timeline of some width in pixels. */
export function formInWords(width) {
  const [{ division, section }, { form, form_reason }] = [layers(), formNaming()];
  const isCrowded = arePhrasesCrowded(new Axis(piece, width));
  return [
    form && html("p.form-name", capitalised(form)),
    form_reason && html("p.reason", form_reason),
    division.length
      ? html("ol.of-divisions", asWritten(division).map(divisionItem))
      : section.length > 0 && html("ol.of-sections", sectionItems(section, state.home, isCrowded)),
  ];
}

export function startSynopsis() {
  rove(byId("form"), "button");
  view("labels width home", () => fill(byId("form"), formInWords(trackWidth(byId("whole-piece")))));
}
