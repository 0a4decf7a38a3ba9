"""Embeds, indexes and searches a collection of pieces."""

from motivic.batch import SkippedFileWarning
from motivic.collection.embedding import Embeddings, embed
from motivic.collection.hits import Hit, Hits
from motivic.collection.indexing import IndexUpdate, index
from motivic.collection.searching import search

__all__ = ["Embeddings", "Hit", "Hits", "IndexUpdate", "SkippedFileWarning", "embed", "index", "search"]
