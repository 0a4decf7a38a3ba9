"""Takes one movement out of a MusicXML document, with all that is written in it."""

from collections import Counter
from collections.abc import Mapping
from xml.etree.ElementTree import Element, TreeBuilder, register_namespace, tostring

from motivic.reading.musicxml import xml_parser

# What stays in force from measure to measure, in the order that the standard asks for.
_LASTING = (
    "divisions", "key", "time", "staves", "part-symbol", "instruments", "clef", "staff-details", "transpose",
)  # fmt: skip

register_namespace("xlink", "http://www.w3.org/1999/xlink")


def movement_document(text: str, measures: Mapping[str, range], title: str) -> str:
    """A score that has only some of another's measures.

    Args:
        text: The whole score.
        measures: By part id, the places of the <measure> elements to keep.
        title: The movement's, which takes the place of the title page.
    """
    parser, text = xml_parser(TreeBuilder(insert_comments=True), text)
    parser.feed(text)
    root = parser.close()
    root.attrib.pop("unused-namespace", None)
    outer, inner = ("part", "measure") if root.tag == "score-partwise" else ("measure", "part")
    counts, passed = Counter[str](), {id_: list[Element]() for id_ in measures}
    for group in root.findall(outer):
        kept = []
        for element in group.findall(inner):
            id_ = (group if outer == "part" else element).get("id", "")
            if counts[id_] in measures[id_]:
                kept.append(element)
                if counts[id_] == measures[id_].start:
                    _restate(element, passed[id_])
            else:
                passed[id_].append(element)
            counts[id_] += 1
        group[:] = kept
        if not kept:
            root.remove(group)
    for element in [
        *root.findall("credit"),
        *root.findall("movement-number"),
        *root.findall("movement-title"),
    ]:
        root.remove(element)
    heading = Element("movement-title")
    heading.text = title
    root.insert(len(root.findall("work")), heading)
    return tostring(root, "unicode")


def _restate(first: Element, earlier: list[Element]) -> None:
    """Open the first measure with the attributes and the tempo that the earlier ones left in force."""
    music = next((index for index, child in enumerate(first) if child.tag == "note"), len(first))
    own = [child for child in first[:music] if child.tag == "attributes"]
    stated = [each for measure in earlier for each in measure.findall("attributes/*") if each.tag in _LASTING]
    lasting: dict[tuple[str, str | None], Element] = {}
    for each in [*stated, *(each for attributes in own for each in attributes)]:
        staff = each.get("number", "1" if each.tag in ("clef", "staff-details") else None)
        lasting = {key: old for key, old in lasting.items() if staff or key[0] != each.tag}
        lasting[each.tag, staff] = each
    for attributes in own:
        first.remove(attributes)
    opening = Element("attributes")
    opening.extend(sorted(lasting.values(), key=lambda each: (*_LASTING, each.tag).index(each.tag)))
    tempos = [sound for measure in earlier for sound in measure.iter("sound") if sound.get("tempo")]
    has_tempo = any(sound.get("tempo") for sound in first.iter("sound")) or first.findall(".//metronome")
    tempo = [Element("sound", tempo=sound.get("tempo", "")) for sound in tempos[-1:] if not has_tempo]
    for element in first.findall("print"):
        element.attrib.pop("new-page", None)
    first[:0] = [opening, *tempo]
