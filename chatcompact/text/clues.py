"""What one message shows about who is a person, whatever came before it. Every message is read, so this must be quick.

    "Mine," says Petra. Odo shakes his head.    ->    Petra speaks; Odo acts, and is "he"

Each clue is a letter, so that a volume's clues are small in the cache. Weighing them is left to `roster`.
"""

import re
from functools import lru_cache

from chatcompact.text.patterns import regex
from chatcompact.text.person_words import GESTURES, GIVEN_NAMES, HAN_TITLES, SAYS, SURNAMES, TITLES, any_of
from chatcompact.text.words import SMALL_CHARACTERS, SMALL_WORDS, has_han

VERSION = 3  # Raise it when the clues change.

Clues = dict[str, str]  # For each name as it is written, its clues. Those under AUTHOR are about the message's author.

SPEAKS = "s"  # It is in a speech tag, or does what only a person does.
CALLED_OUT = "c"  # "Osric Pell." is all that somebody says, as in giving their name.
NAMED = "n"  # "My name is Petra."
BESIDE_SPEECH = "b"  # It opens the narration next to some speech.
ACTS = "a"  # It opens some narration.
THING = "x"  # It follows "in" or "the".
EPITHET = "e"  # It follows "the".
PROPER = "p"  # It is capitalised where an ordinary word would not be.
LABELS = "l"  # "Petra: see you", which could also be a field of a form.
HE, SHE = "m", "f"  # The pronoun that follows it.
AUTHOR = ""
FIRST_PERSON, NARRATES = "i", "t"

_LONGEST_READ = 30_000  # Characters. Anything longer is a pasted book, whose people are not the chat's.

UPPER, LOWER = "A-ZÀ-ÖØ-ÞА-ЯЁ", "a-zß-öø-žа-яё"
_REST_OF_WORD = rf"(?:['’][A-Z])?[{LOWER}]{{1,20}}+(?:(?:-|-?[{UPPER}])[{LOWER}]{{1,20}}+)?+"
_BETWEEN_WORDS = r"(?: (?:d[aei] |v[ao]n |del )?|\.(?:(?<=\b[MD]r.)|(?<=\bMrs.)|(?<=\bMs.)|(?<=\bSt.)) )"
_MORE_WORDS = rf"(?:{_BETWEEN_WORDS}[{UPPER}]{_REST_OF_WORD}){{0,3}}+"
NAME = rf"[{UPPER}]{_REST_OF_WORD}{_MORE_WORDS}"
# A subject's pronoun is in "shakes his head", or opens the next sentence of narration.
_UP_TO_PRONOUN = (
    r"(?:,? (?!(?:s?he|him|her|his|himself|herself)\b)[a-z'’-]++){0,30}+"
    r"(?: (?=(?<! on )(?<! at )(?<! to )his "
    r"|her (?:head|eye|hand|arm|foot|feet|chin|lip|shoulder|nose|mouth|own)|h..self)"
    r"|\.(?:\*? |(?<!s\.)(?<!said\.)\*?\n++|\*?\n++(?![\"“]))(?:[\"“][^\"”\n]{1,400}+[\"”] )?\*?)"
)
_COMMONEST = "The[ny]?|Your?|S?[Hh]e|It|That|There|This|And|But|What|His|Her|Not?|In|On|If|We"
# The first letter comes first, so that the engine can skip to it. The commonest openers are not worth a Python call.
_SIGHTING = regex(
    rf"([{UPPER}](?<=(?!(?:{_COMMONEST})\b(?! [A-Z])).)"
    rf"(?<=(.{{4}}).)(?<![{UPPER}{LOWER}].)"
    rf"{_REST_OF_WORD}{_MORE_WORDS})(?=( [{LOWER}]++(?:[,:](?= [\"“]))?|.?))"
    rf"(?=(?:{_UP_TO_PRONOUN}([Ss]?[Hh]e|[Hh]is|[Hh]er|himself|herself)\b)?)",
    re.DOTALL,
)
_INVERTED_TAG = regex(rf"[\"”’'»—](?:(?<=,.)|(?<=, —)|,|(?=\*? \*?(?:{SAYS}) ))\*? \*?([{LOWER}]++) ({NAME})")
_NAMING_WORDS = ("ame is", "ame's", "ame’s", "named", "all me", "I'm", "I’m", "I am")
_NAMING = regex(rf"(?:{'|'.join(_NAMING_WORDS)}) ({NAME})(?<!ish)(?<!ese)(?<!an)[.,!]")
_LABEL = regex(rf"\n\**+({NAME})\**+:\**+ (?:([\"“*])|[^\n]{{0,200}}?\b(?:I|you|my|me|we)\b)")
_SPEECH_VERBS = frozenset(f" {verb}" for verb in SAYS.split("|"))
_HUMAN_VERBS = _SPEECH_VERBS | {f" {verb}" for verb in GESTURES.split("|")}
_CLOSED_SPEECH = regex(r"([,.!?…—])[\"”’'»]\*? \*?$|(,) — $")
# Words that are capitalised before a name, or in its place, only because they open a sentence.
_OPENERS = SMALL_WORDS | frozenset(
    """someone somebody nobody everyone everybody anyone anybody none nothing everything people two three half several
    poor dear good little young morning evening night thanks thank please sorry ask tell meet take bring find see look
    come go maybe perhaps beside inside outside finally suddenly meanwhile later once today tonight yesterday tomorrow
    sometimes somewhere instead apparently god sure great congrats
    monday tuesday wednesday thursday friday saturday sunday last next probably including""".split()
)

# Characters that follow a subject, and are seldom in a name.
_AFTER_SUBJECT = (
    SMALL_CHARACTERS
    + "说說道问問答喊叫骂笑叹嘆哼咳看望瞪盯瞥瞧听聽点點摇搖抬低皱挑眨抿咬愣怔顿想伸摆挥拍指拿接递放端捧抱拉推"
    "掏摸握举站坐蹲走跑转回凑靠沉压没沒不已正才只将將从從对對朝向给給忽突终连急赶慢缓轻微淡冷一倒并像似竟用往脸眼嘴はが"
)
_NOT_IN_A_NAME = SMALL_CHARACTERS + "说說道问問笑没沒不个個们有些什么谁此每各两几话声句次にのをはが"
_RANKS = "二三四五六七八九"  # 二叔 is as good as a name.
_LONG_SURNAMES = "欧阳 司马 司徒 诸葛 慕容 夏侯 贺兰 南宫 万俟".split()
_HAN = f"[^\x00-\u30a0\uff00-\uffef{_NOT_IN_A_NAME}]"
_NOT_A_NAME = regex(
    r".*[里裡外上下边邊后後前头頭面处處时時间中旁来來去然得地人]|.*(?:片刻|半晌|良久|许久|随即|于是|最后|语气|目光|周围|方才|终于)"
    r"|[一可但若如虽因所等当只再才已正从对].*|(.)\1.*"
)
_HAN_HUMAN_VERB = regex(
    r"：[“「]|: \"|.{0,3}?(?:[说說道问問][：。，]|笑[了着道]|"
    r"[叹嘆]了?[口气]|[点摇]了?[点摇]?头|[抬低]起?头|皱|[愣怔哼瞪瞥]了|想了想|看了|[说說]着)"
)
_OPENING_PRONOUN = regex(r"\n[*（]?(He(?= )|She(?= )|[他她](?!们))")
_OWN_NARRATION = ("*I ", "\nI ", '" I ', "” I ", "*我", "\n我", "”我", "」我", "（我")
# Each choice starts with its letter, so that the engine can skip to it.
FIRST_PERSON_WORD = regex(r"I(?<!\w.)\b|My\b|m(?<!\w.)[ye]\b|我")
_HAN_TITLED = f"[{SURNAMES}{_RANKS}][{_RANKS}大小老]??(?:{any_of(' '.join(HAN_TITLES))})"
_HAN_PLAIN = f"{_HAN}{{2,4}}?(?=[{_AFTER_SUBJECT}：]|: )|[{SURNAMES}]{_HAN}{{2}}|[A-Z][a-z]++(?![ -~])"
_HAN_SUBJECT = regex(
    rf"([”」』\n*（。])[*（]?(?:({_HAN_TITLED})|({_HAN_PLAIN}))(?=([^。：“「\n]{{0,80}}+[。：]?[“「]?))"
    r"(?=(?:[^。：“「\n]{0,80}+。([*）\n]*+(?:[“「][^”」\n]{1,200}+[”」])?[*（]?)([他她])(?!们))?)"
)
_HAN_FULL_NAME = regex(rf"([{SURNAMES}])(?!\1|(.)\2)[{''.join(GIVEN_NAMES)}]{{2}}")  # 安安静静 is no name.
_HAN_NAMING = regex(
    f"(?:[我名]叫({_HAN}{{2,3}})|(?:叫|[我正便就竟]是|鄙人|本人|在下)([{SURNAMES}]{_HAN}{{1,2}}))[，。！]"
)


def clues_in(text: str) -> Clues:
    text = "\n\n\n\n" + text[:_LONGEST_READ]
    clues: Clues = {}
    for sighting in _SIGHTING.findall(text):
        name, kinds = _sighted(*sighting)
        if name:
            clues[name] = clues.get(name, "") + kinds
    if clues:
        _add_tag_clues(text, clues)
    if has_han(text):
        _add_han_clues(text, clues)
    clues[AUTHOR] = _manner(text, clues)
    return clues


def _add_tag_clues(text: str, clues: Clues) -> None:
    """From "says Petra", "I'm Petra" and "Petra:"."""
    found = [(name, SPEAKS) for verb, name in _INVERTED_TAG.findall(text) if verb not in SMALL_WORDS]
    if any(words in text for words in _NAMING_WORDS):
        found += [(name, NAMED) for name in _NAMING.findall(text)]
    if ":" in text:
        found += [(name, LABELS + SPEAKS if quoted else LABELS) for name, quoted in _LABEL.findall(text)]
    for name, kinds in found:
        if name in clues:
            clues[name] += kinds


@lru_cache(maxsize=20_000)
def _sighted(words: str, before: str, after: str, pronoun: str) -> tuple[str, str]:
    """The name in some capitalised words, and its clues."""
    name = without_opener(words)
    if not name:
        return "", ""
    mid_sentence = before[-1] == " " and (before[-2].isalpha() or before[-2] in ",;")
    is_proper = mid_sentence or has_han(after) or name != words or (" " in name and after in ",.")
    kinds = PROPER if is_proper else ""
    if words.startswith("The ") or before.lower() == "the ":
        kinds += EPITHET
    if name == words and name.count(" ") == 1 and after in ",." and before.endswith(('"', "“", ". ")):
        kinds += CALLED_OUT
    is_human = after.rstrip(",:") in _HUMAN_VERBS
    if before.lower() in (" in ", "the ") and not is_human:
        kinds += THING
    elif len(after) > 1:
        closed = _CLOSED_SPEECH.search(before)
        if after in _SPEECH_VERBS and not (closed or mid_sentence):
            kinds += BESIDE_SPEECH  # With no speech beside it, this may be "Duty calls" or "Fully agreed".
        elif is_human or (closed and "," in closed.groups()):
            kinds += SPEAKS if closed or not mid_sentence else NAMED
        elif closed:
            kinds += BESIDE_SPEECH
        elif before[-1] in "\n*" or (not mid_sentence and pronoun):
            kinds += ACTS
        is_main_clause = name == words or words.startswith(("The ", "Then "))  # Not "When Petra sees his face".
        if pronoun and is_main_clause and (not mid_sentence or SPEAKS in kinds):
            kinds += SHE if pronoun.lower() in ("she", "her", "herself") else HE
    return name, kinds


@lru_cache(maxsize=20_000)
def without_opener(words: str) -> str:
    """ "Then Petra" -> "Petra", and "Nobody" -> ""."""
    while words and words.partition(" ")[0].lower() in _OPENERS:
        words = words.partition(" ")[2]
    return "" if words.rpartition(" ")[2].lower() in SMALL_WORDS else words


def split_title(name: str) -> tuple[str, str]:
    """ "Mr. Osric Pell" -> ("Mr", "Osric Pell"), and 赵掌柜 -> (掌柜, 赵). Without a title, the first is ""."""
    first, _, rest = name.partition(" ")
    if rest and first.rstrip(".") in TITLES:
        return first.rstrip("."), rest
    if name[0] in SURNAMES + _RANKS:
        for start in (1, 2):
            if name[start:] in HAN_TITLES and (start == 1 or name[1] in _RANKS + "大小老"):
                return name[start:], name[0]
    return "", name


def _add_han_clues(text: str, clues: Clues) -> None:
    for before, titled, plain, rest, gap, pronoun in _HAN_SUBJECT.findall(text):
        name = titled or plain
        if plain and _NOT_A_NAME.fullmatch(plain):
            continue
        if len(plain) == 4 and plain[0] in SURNAMES and plain[:2] not in _LONG_SURNAMES:
            name = plain[:3]
        after_speech = before in "”」』"
        if _HAN_HUMAN_VERB.match(rest) or ("：" in rest and name[0] in SURNAMES):
            kinds = SPEAKS
        elif after_speech or "：" in rest:
            kinds = BESIDE_SPEECH
        else:
            kinds = ACTS
        if name not in clues and name[0] in SURNAMES and text.count(name) > 1:
            kinds += PROPER
        opens_paragraph = before in "\n*（"
        if pronoun and (opens_paragraph or "\n" not in gap):  # Otherwise the next paragraph is about somebody else.
            kinds += HE if pronoun == "他" else SHE
        clues[name] = clues.get(name, "") + kinds
    for found in _HAN_FULL_NAME.finditer(text):
        clues.setdefault(found[0], PROPER)
    for own, other in _HAN_NAMING.findall(text):
        name = own or other
        if not _NOT_A_NAME.fullmatch(name):
            clues[name] = clues.get(name, "") + (NAMED if own else SPEAKS)  # 叫燕子窝 may name a thing.


def _manner(text: str, clues: Clues) -> str:
    """Whether the author writes as themselves, or tells of others."""
    if '"' not in text and "“" not in text and "「" not in text and FIRST_PERSON_WORD.search(text):
        return FIRST_PERSON
    if any(mark in text for mark in _OWN_NARRATION):
        return FIRST_PERSON
    if SPEAKS in "".join(clues.values()) or (len(text) > 200 and ("\nYou " in text or "\n你" in text)):
        return NARRATES + _first_pronoun(text)
    return _first_pronoun(text)


def _first_pronoun(text: str) -> str:
    """The first to open a paragraph. On a character's card, that is mostly theirs."""
    found = _OPENING_PRONOUN.search(text)
    if not found:
        return ""
    return HE if found[1] in ("He", "他") else SHE
