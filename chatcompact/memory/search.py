"""An index of a chat's sentences."""

from collections import defaultdict
from collections.abc import Sequence

from chatcompact.chats.words import terms
from chatcompact.memory.chapters import Passage


class Index:
    def __init__(self, passages: Sequence[Passage]) -> None:
        self.passages = passages
        self._terms: list[set[str]] = []
        self._postings: defaultdict[str, list[int]] = defaultdict(list)

    def rewind(self, length: int) -> None:
        while len(self._terms) > length:
            for term in self._terms.pop():
                self._postings[term].pop()

    def extend(self, length: int) -> None:
        for number in range(len(self._terms), length):
            self._terms.append(terms(self.passages[number].text))
            for term in self._terms[-1]:
                self._postings[term].append(number)
