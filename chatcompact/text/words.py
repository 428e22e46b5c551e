"""The terms that a text is about: stems of its content words, and pairs of characters in scripts without spaces.

"She paid the ferrymen" -> pay, ferrymen        "付给船夫" -> 付给, 船夫
"""

import re
from collections.abc import Callable
from functools import cache, lru_cache, partial

import Stemmer

from chatcompact.text.languages import stemmer_for
from chatcompact.text.patterns import regex

# Plain ranges, since the engine tests them several times faster than \w.
_SPACED = "0-9a-z\u00df-\u00f6\u00f8-\u0963\u0966-\u0dff\u10a0-\u1fff"  # Alphabets, with their marks.
_NOT_UNSPACED = (
    "\x00-\u0dff\u0e80-\u303f\u3100-\u33ff\ua000-\uabff\ud7b0-\U0010ffff"  # All but Thai, kana, Han, Hangul.
)
_ASCII_WORDS = bytes(code if chr(code).isalnum() else ord(" ") for code in range(256)).lower()
_NAME = regex(
    r" ([A-Z](?:(?<=[a-z] .)|(?<=, .)(?![a-z]++[,.!?]|iss )|(?<=Mr\. .|Dr\. .|rs\. .))"
    r"(?<!, Mr\. .)(?<!, Mrs\. .|, Miss .)[A-Za-z]++)"
)
_HAN = regex("[\u3040-\u9fff]")

SMALL_WORDS = frozenset(
    """
    i me my mine myself you your yours yourself he him his himself she her hers herself it its itself we us our ours
    ourselves they them their theirs themselves this that these those who whom whose which what when where why how a
    an the some any each every all both either neither such another other own same much many more most few less am
    is are was were be been being have has had having do does did doing done will would shall should can could may
    might must s t d ll m re ve don doesn didn isn aren wasn weren hasn haven hadn wouldn couldn shouldn ain won and
    or but nor so yet if than then because while though although unless until as whether since not no of in on at to
    for from by with without about into onto over under up down out off through between among across along around
    after before during against toward towards upon above below behind here there now again just only also too very
    really quite even still ever already rather else get gets got getting gonna wanna gotta let like one thing
    things something anything lot lots oh ah um uh hm hmm hey hi hello yes yeah yep nope ok okay well wow
    """.split()
)
SMALL_CHARACTERS = "的了着著是在我你他她它您咱们們这這那吗嗎呢吧啊呀哦嗯啦么麼也都就又还還很把被和与與而却卻便"

_WORD = regex(f"[{_SPACED}]+")
_CONTENT_RUN = regex(f"[^{_NOT_UNSPACED}{SMALL_CHARACTERS}]+")

_IRREGULAR = dict(
    pair.split(">")
    for pair in """
    ate>eat became>become began>begin bit>bite bought>buy broke>break broken>break brought>bring built>build
    came>come caught>catch children>child chose>choose chosen>choose drank>drink drawn>draw drew>draw drove>drive
    dug>dig eaten>eat fed>feed feet>foot fell>fall felt>feel fled>flee flew>fly forgot>forget forgotten>forget
    fought>fight found>find gave>give given>give gone>go grew>grow grown>grow heard>hear held>hold hid>hide
    hidden>hide hung>hang kept>keep knew>know known>know led>lead lent>lend lost>lose made>make meant>mean men>man
    met>meet paid>pay ran>run rode>ride said>say sang>sing sank>sink sat>sit saw>see seen>see sent>send shot>shoot
    slept>sleep sold>sell spent>spend spoke>speak stole>steal stolen>steal stood>stand struck>strike swam>swim
    swore>swear sworn>swear taken>take taught>teach thought>think threw>throw told>tell took>take went>go woke>wake
    women>woman wore>wear worn>wear written>write wrote>write
    """.split()
)
PAST_FORMS = tuple(_IRREGULAR)


def words(text: str) -> list[str]:
    if text.isascii():
        return text.encode().translate(_ASCII_WORDS).decode().split()
    return _WORD.findall(text.lower())


def names(text: str) -> list[str]:
    """The words that are capitalised in mid-sentence, in lower case. "Thanks, Petra." only calls someone by hers."""
    return list(map(str.lower, _NAME.findall(text)))


def has_han(text: str) -> bool:
    return not text.isascii() and bool(_HAN.search(text))


def keys(text: str, language: str = "english") -> set[str]:
    """Stems, and single characters of unspaced scripts: coarser than `terms`, and much quicker to gather."""
    found = set(map(_stemmer(language), words(text)))
    found.discard("")
    if not text.isascii():
        found.update(*_CONTENT_RUN.findall(text))
    return found


def terms(text: str, language: str = "english") -> set[str]:
    found = set(map(_stemmer(language), words(text)))
    found.discard("")
    if not text.isascii():
        for run in _CONTENT_RUN.findall(text):
            found.update(map(str.__add__, run, run[1:]) if len(run) > 1 else run)
    return found


def stem(word: str, language: str = "english") -> str:
    """The stem of a lower-case word, or "" for a small word."""
    return _stemmer(language)(word)


@cache
def _stemmer(language: str) -> Callable[[str], str]:
    """One for each language, since a cache with one argument is twice as quick."""
    return lru_cache(maxsize=100_000)(partial(_stem, language))


def _stem(language: str, word: str) -> str:
    """A `Stemmer` is not thread-safe, and is cheap to make."""
    if language == "english":
        if word in SMALL_WORDS:
            return ""
        word = _IRREGULAR.get(word, word)
    return str(Stemmer.Stemmer(stemmer_for(word, language), 0).stemWord(word))


def is_scrap(found: set[str] | frozenset[str]) -> bool:
    """Whether a sentence with these terms, such as "Suits me fine.", says too little to stand alone."""
    return len(found) < 3


def is_unspaced(term: str) -> bool:
    return term >= "\u0e00" and bool(_CONTENT_RUN.match(term))


def is_pair(term: str) -> bool:
    return len(term) == 2 and is_unspaced(term)


def is_chinese(text: str) -> bool:
    sample = text[:1000]
    if sample.isascii():
        return False
    han, kana = (len("".join(re.findall(f"[{script}]+", sample))) for script in ("\u3400-\u9fff", "\u3040-\u30ff"))
    return han > len(sample) / 5 and kana < len(sample) / 20
