"""Work out who speaks each sentence. A role-play reply voices side characters as well as its own.

    Orrin's message:  *Petra frowns.* "The boat is mine," *she says.*    ->    Petra: The boat is mine

A sentence belongs to the message's author unless the narration points to someone else.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from chatcompact.memory.chapters import Passage
from chatcompact.text.sentences import Sentence, sentences, without_speech
from chatcompact.text.words import SMALL_CHARACTERS, SMALL_WORDS, is_chinese

UNKNOWN = ("Someone", "某人")

Context = tuple[str, ...]  # What a chapter takes from the story around it. Only this module looks inside.

# Characters. Each name is looked for in the whole scene, so a pasted book is left out of it, and is all its author's.
_LONGEST_TURN = 30_000

_SAYS = "says|said|asks|asked|replies|replied|adds|added|whispers|whispered|calls|shouts|shouted|mutters|muttered"
_PEOPLE = "man|woman|boy|girl|child|widow|lady|stranger|guard|captain|doctor|priest|priestess|king|queen|innkeeper"
_NAME = r"(?:(?:Dr|Mrs?|Ms)\. )?[A-Z][a-z]+(?: [A-Z][a-z]+)?"
# The subject is a pronoun, or a name that does something: "Petra frowns", but not "Issel is all steps".
_SUBJECT = re.compile(
    rf"(?:(?:And|But|Then|Now|At last) |[A-Z][^,]{{3,50}}, )??"
    rf"(?:(?P<pronoun>[Hh]e|[Ss]he|His|Her)\b|(?:{_SAYS}) (?P<tagged>{_NAME}|the [a-z]+)"
    rf"|(?P<titled>[Tt]he(?: [a-z]+){{1,2}}(?= (?:{_SAYS})\b)|The(?: [a-z]+)? (?:{_PEOPLE})(?= [a-z]))"
    r"|(?P<stranger>Someone|Somebody|An?(?: [a-z,-]+){0,3} (?:man|woman|boy|girl|voice|figure|stranger)\b)"
    rf"|(?P<name>{_NAME})(?:'s [a-z]| (?:is|was) [a-z]+ing\b| (?!is |was )[a-z]+(?:s|ed|id|ok|ve|ood|at|oke)\b))"
)
_INTRODUCED = re.compile(rf"an (?<=man )(?:named|called) ({_NAME})")  # "a stooping man named Harl"
_SURNAMES = (
    "老小阿王李张刘陈杨黄赵吴周徐孙马朱胡郭何高林罗郑梁谢宋唐许韩冯邓曹彭曾肖田董袁潘于蒋蔡余杜叶程苏魏吕丁任沈姚卢姜崔钟"
    "谭陆汪范金石廖贾夏韦傅方白邹孟熊秦邱江尹薛闫段雷侯龙史陶黎贺顾毛郝龚邵万钱严覃武戴莫孔向汤常温康施文牛樊葛邢安齐易乔"
    "伍庞颜倪庄聂章鲁岳翟殷詹申欧耿关兰焦俞左柳甘祝包宁尚符舒阮柯纪梅童凌毕单季裴霍涂成苗谷盛曲翁冉骆蓝路游辛靳管柴蒙鲍华楚慕萧"
    "屠仇闵岑卫邬宋祁狄容洛闻晏秋卓蔺池巫沐墨云花燕冷南"
)
_HAN_SUBJECT = re.compile(rf"(?P<pronoun>[他她])(?!们)|(?P<name>[{_SURNAMES}][^\W{SMALL_CHARACTERS}]{{1,2}})")
_PRONOUN = r"(\b(?:[Ss]?[Hh]e|[Hh]er|[Hh]is)\b|[他她](?!们))"
_FEMININE = ("she", "her", "她")
_WOMAN = re.compile(
    r"\b(?:Madame?|Lady|Miss|Mrs|Ms|Widow|Mother|Aunt|Queen|Princess|Sister|woman|girl|widow|lady|priestess|queen)\b|[婶娘姐姨婆妈嫂]|夫人|太太"
)


def with_speakers(passages: Sequence[Passage], context: Context) -> list[list[Sentence]]:
    """Each passage's `sentences`, one for one, with their speakers: "" where nothing tells who it is.

    This takes several times as long as `sentences`, so leave it until a chapter's lines are known to be wanted.
    """
    voices = Voices([(passage.speaker, passage.text) for passage in passages])
    return [
        [each._replace(speaker="") if each.speaker in UNKNOWN else each for each in voices.sentences_of(number)]
        for number in range(len(passages))
    ]


class Voices:
    """Follows who is in the scene through a run of messages, given as (author, text)."""

    def __init__(self, messages: Sequence[tuple[str, str]]) -> None:
        self._messages = messages
        self._scene = [(author, text) for author, text in messages if len(text) <= _LONGEST_TURN]
        self._text = "\n".join(text for _, text in self._scene)
        self._authors = sorted({author for author, _ in messages})
        self._author = ""
        self._others: list[str] = []  # The subjects named in this message since its author last was.
        self._leanings: dict[str, int] = {}
        self._names: dict[str, str] = {}

    def sentences_of(self, number: int) -> list[Sentence]:
        author, text = self._messages[number]
        found = sentences(text, author)
        narrated = [sentence for sentence in found if not sentence.spoken and sentence.speaker == author]
        return list(self._narrated(author, found)) if narrated and len(text) <= _LONGEST_TURN else found

    def _narrated(self, author: str, found: list[Sentence]) -> Iterator[Sentence]:
        self._author, self._others = author, []
        if author not in self._leanings:
            self._leanings[author] = self._leaning(author)
        voice = latest = author
        for _, group in groupby(found, lambda sentence: sentence.paragraph):
            paragraph = list(group)
            speaks = any(sentence.spoken for sentence in paragraph)
            subjects = [None if each.spoken else self._subject(each.text, speaks) for each in paragraph]
            # Speech belongs to the subject before it in its paragraph, else the one after, else whoever had the floor.
            continues = voice == latest and all(sentence.spoken for sentence in paragraph)
            speaker = next(filter(None, subjects), voice if continues else author)
            for sentence, subject in zip(paragraph, subjects, strict=True):
                speaker, latest = subject or speaker, subject or latest
                voice = speaker if sentence.spoken else voice
                told = voice if sentence.spoken else subject
                yield sentence._replace(speaker=told) if told and told != author == sentence.speaker else sentence

    def _subject(self, narration: str, beside_speech: bool) -> str | None:
        found = (_SUBJECT if narration[0] < "\u3000" else _HAN_SUBJECT).match(narration)
        subject = None
        if found and found.lastgroup == "pronoun":
            subject = self._referent(found["pronoun"].lower() in _FEMININE)
        elif found and found.lastgroup == "stranger":
            subject = UNKNOWN[0]
        elif found and found.lastgroup:
            subject = self._name(found[found.lastgroup], certain=found.lastgroup != "name", beside_speech=beside_speech)
        if subject:
            self._others = [] if subject == self._author else [*self._others[-2:], subject]
        if introduced := _INTRODUCED.search(narration):
            self._others.append(introduced[1])
        return subject

    def _referent(self, feminine: bool) -> str:
        """The author, unless the pronoun cannot be theirs or clearly fits whoever was named last."""
        leaning = self._leanings[self._author]
        if not leaning or (leaning > 0) == feminine:
            return self._others[-1] if feminine and self._others and _WOMAN.search(self._others[-1]) else self._author
        fitting = (name for name in reversed(self._others) if feminine or not _WOMAN.search(name))
        return next(fitting, None) or UNKNOWN[is_chinese(self._text[:200])]

    def _leaning(self, author: str) -> int:
        """Above zero if an author seems to be "she", by the pronouns that follow their name or open a sentence."""
        own = "\n".join(without_speech(text) for speaker, text in self._scene if speaker == author)
        after_name = re.findall(rf"{re.escape(author)}[^\n]{{0,120}}?{_PRONOUN}", own)
        opening = re.findall(rf"[\n*。.] ?{_PRONOUN}", f"\n{own}")
        return sum(1 if pronoun.lower() in _FEMININE else -1 for pronoun in 3 * after_name + opening)

    def _name(self, words: str, *, certain: bool, beside_speech: bool) -> str:
        """The name in the words that open a sentence, or "" if they are ordinary words."""
        is_han = words[0] >= "\u3000"
        if words not in self._names:
            name = self._han_name(words) if is_han else self._latin_name(words, certain)
            if is_han and name not in self._authors and not beside_speech:
                return ""  # Many words start with a surname's character, but few of those stand beside speech.
            self._names[words] = name
        return self._names[words]

    def _latin_name(self, words: str, certain: bool) -> str:
        first, _, rest = words.partition(" ")
        if first.lower() == "the" and certain:
            return f"The {rest}"
        name = rest if first.lower() in SMALL_WORDS else words
        last = name.rpartition(" ")[2]
        for author in self._authors:
            if last in author.split():
                return author
        is_name = certain or (f" {last.lower()}" not in self._text and re.search(f"[a-z,] {last}", self._text))
        return name if is_name else ""

    def _han_name(self, words: str) -> str:
        for author in self._authors:
            if words.startswith(author[:3]):
                return author
        short, long = self._text.count(words[:2]), self._text.count(words)
        return "" if short < 2 else words if 4 * long >= 3 * short else words[:2]
