"""Shows results: offline pages that can be played, and figures for print."""

from motivic.report.figures import save_figures
from motivic.report.hits import Passage, render_hits
from motivic.report.pages import notebook_html
from motivic.report.paths import report_paths
from motivic.report.song_page import render_report

__all__ = ["Passage", "notebook_html", "render_hits", "render_report", "report_paths", "save_figures"]
