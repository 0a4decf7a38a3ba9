// The piece of a report, and its parts.

import { data, Music, passageOfBars } from "./music.js";
import { state } from "./state.js";

export const piece = new Music(data.music);
export const partIndexes = [...data.parts.keys()];
export const hasParts = data.parts.length > 1;
export const partName = (part) => data.parts[part].name;
export const partOptions = partIndexes.map((part) => [part, partName(part)]);
/** The parts that the timeline and the cards list. One that doubles another shows only when it is chosen. */
export const listedParts = () =>
  partIndexes.filter((part) => data.parts[part].doubles === part || part === state.part);
export const bars = (first, last = first, part = state.part) =>
  passageOfBars(piece, first, last, hasParts ? part : 0);
