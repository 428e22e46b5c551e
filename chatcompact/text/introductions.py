"""Find the sentence in which a story says who somebody is: "Osric Pell, head steward." or 这是船主何三姑。"""

from collections.abc import Iterable, Sequence

from chatcompact.text.patterns import regex
from chatcompact.text.person_words import ROLES
from chatcompact.text.sentences import Sentence, marks_speech, sentences

_NAME = "\0"  # Stands for the name, so that no pattern need be compiled for each person.
_LONGEST_BYTES = 200
_MOST_PARAGRAPHS = 12
_WHOSE = "the|an?|our|my|your|his|her|their|head|chief"
_SAYS_WHO = regex(
    rf"(?:^|I'm |I am |[Tt]his is |[Tt]hat(?:'s| is) |[Mm]eet ){_NAME}, (?:{_WHOSE})(?: [\w'-]+){{1,5}}[.,]"
    rf"|{_NAME} is (?:the|our|my|your|his|her|their) (?!only|one|last|first|same)|{_NAME}, (?:our|my|your) [a-z]+[.,]"
    rf"|\b(?i:{_WHOSE}) (?:[a-z-]+,? ){{1,6}}(?:named|called|is) {_NAME}(?!['’]| [a-z]*ing)"
    rf"|\b(?i:my|our|your|his|her) [a-z]+,? {_NAME}[,.]"
    rf"|(?:[我这那位正便就]是|名?叫作?)[^，。！？你]{{0,10}}[的个位][^，。！？你]{{1,8}}{_NAME}[，。]"
    rf"|(?:我是|我叫|这位?是|鄙人|本人|在下)[^，。！？]{{0,4}}{_NAME}，|^{_NAME}是(?:我们?|咱们?|这里|本)的?"
)
_GIVES_NAME = regex(rf"(?:I'm |I am |My name is |我是|我叫)?{_NAME}[.。]")
_ROLE_BESIDE = regex(
    rf"{_NAME}(?:,| is) (?:(?:{_WHOSE}) ){{1,2}}(?:[a-z]+ )??([a-z]+)[.,]|\b[Tt]he ([a-z]+)(?:,| is) {_NAME}[.,]"
)


def introduction(names: Sequence[str], texts: Iterable[str]) -> tuple[str, str]:
    """The first such sentence, in quotation marks if it is speech, and the epithet that it gives: "the steward"."""
    paragraphs = [line for text in texts for line in text.split("\n") if any(name in line for name in names)]
    for paragraph in paragraphs[:_MOST_PARAGRAPHS]:
        found = sentences(paragraph)
        for sentence, following in zip(found, [*found[1:], None], strict=True):
            pattern = sentence.text
            for name in sorted(names, key=len, reverse=True):
                pattern = pattern.replace(name, _NAME)
            if _NAME not in pattern or sentence.text.endswith(("?", "？")):
                continue
            if _SAYS_WHO.search(pattern):
                text = sentence.text
            elif following and _GIVES_NAME.fullmatch(pattern) and _tells_of_self(following):
                text = f"{sentence.text}{' ' if sentence.text.endswith('.') else ''}{following.text}"
            else:
                continue
            if len(text.encode()) <= _LONGEST_BYTES:
                is_quoted = sentence.spoken and marks_speech(paragraph)
                return (f'"{text}"' if is_quoted else text), _epithet(pattern)
    return "", ""


def _tells_of_self(sentence: Sentence) -> bool:
    return sentence.spoken and sentence.text.startswith(("I ", "I'm ", "我")) and sentence.text.endswith((".", "。"))


def _epithet(pattern: str) -> str:
    found = _ROLE_BESIDE.search(pattern)
    role = found and (found[1] or found[2])
    return f"the {role}" if role in ROLES else ""
