"""Motif labels in files, for people to correct in a sequencer or a spreadsheet."""

from motivic.labels.finding import find_labels, read_labels, songs_to_label
from motivic.labels.midi_export import write_label_midi
from motivic.labels.table import write_bars_csv

__all__ = ["find_labels", "read_labels", "songs_to_label", "write_bars_csv", "write_label_midi"]
