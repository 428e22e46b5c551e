"""Find the names that set each chapter apart from the rest of its chat, with no dictionary or model.

In a cased script, a name is a word that is capitalised in mid-sentence and seldom otherwise. In Chinese it is a run
of characters that recurs in bursts, holds together, and is not just a piece of a longer run.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from math import log

from chatcompact.text.words import SMALL_CHARACTERS, SMALL_WORDS

_MOST_NAMES = 5
_MOST_SPREAD = 0.6  # Of the chapters. A name in more of them would call up an entry on most turns.
_MOST_WORD_SPREAD = 0.2  # For a Chinese word that does not look like a name, and may be an everyday one.
_WORD = re.compile(r"[^\W\d_\u3040-\u30ff\u3400-\u9fff]{3,30}")
_MID_SENTENCE = re.compile(rf"(?<=[\w,] ){_WORD.pattern}")

_GRAMMAR = SMALL_CHARACTERS + "一不没沒有个個说說来來去到得过過给給要会會能可上下里裡从從对對让讓再才只已些什怎"
_UNSPACED_RUN = re.compile(f"(?:(?![{_GRAMMAR}])[\u30a1-\u30ff\u3400-\u9fff]){{2,}}")
_SURNAMES = (
    "王李张刘陈杨黄赵吴周徐孙马朱胡郭何林罗郑梁谢宋唐许韩冯邓曹彭曾肖田董袁潘蒋蔡余杜叶程苏魏吕丁任沈姚卢姜崔钟谭陆"
    "汪范廖贾夏韦邹孟熊秦邱江尹薛阎段雷侯龙史陶黎贺顾毛郝龚邵严武戴莫孔汤温柳萧楚慕云凌洛阿小老"
)
_ENDINGS = "山岭峰谷河江湖海岛州城镇村集庄关渡桥寺庙观宫殿阁楼府国门派宗帮局堂院店街剑刀丹爷叔伯婶娘姐哥师"
_LOOKS_LIKE_A_NAME = re.compile(f"[{_SURNAMES}].{{1,2}}|.{{2,3}}[{_ENDINGS}]|[\u30a1-\u30ff]+")
_LONGEST_RUN = 4
_LEAST_COHESION = 0.25
_PIECE_SHARE = 0.75  # A run that is this often inside one longer run is a piece of it.


def distinctive_names(chapters: Sequence[str], notes: Sequence[str], speakers: set[str]) -> list[list[str]]:
    """Best first. A name stands for the chapter that brings it in, and for the two that use it most."""
    whole, speaking = "\n".join(chapters), set(_candidates(" ".join(speakers)))
    everywhere = Counter(_candidates(whole))
    likeness = _cased_names(whole, everywhere) | _unspaced_names(whole, everywhere)
    uses: defaultdict[str, Counter[int]] = defaultdict(Counter)
    for number, text in enumerate(chapters):
        for name in filter(likeness.__contains__, _candidates(text)):
            uses[name][number] += 1
    worths: list[dict[str, float]] = [{} for _ in chapters]
    for name, counts in uses.items():
        spread = _MOST_SPREAD if _WORD.match(name) or _LOOKS_LIKE_A_NAME.fullmatch(name) else _MOST_WORD_SPREAD
        if len(counts) <= max(2, spread * len(chapters)) and name not in speaking:
            burst = counts.total() / len(counts)  # An everyday word comes up once here and once there.
            for number in {min(counts), *dict(counts.most_common(2))}:
                noted = 3 if name in notes[number] else 1
                worths[number][name] = likeness[name] * burst * log(1 + counts[number]) * noted
    return [_best(worth) or _rare_words(text, everywhere) for worth, text in zip(worths, notes, strict=True)]


def _best(worth: dict[str, float]) -> list[str]:
    ranked = sorted(worth, key=worth.__getitem__, reverse=True)[:_MOST_NAMES]
    return [name for name in ranked if worth[name] > worth[ranked[0]] / 12]


def _candidates(text: str) -> Iterator[str]:
    yield from _WORD.findall(text)
    for run in _UNSPACED_RUN.findall(text):
        for size in range(2, _LONGEST_RUN + 1):
            yield from (run[start : start + size] for start in range(len(run) - size + 1))


def _cased_names(text: str, words: Counter[str]) -> dict[str, float]:
    capitalised = Counter(word for word in _MID_SENTENCE.findall(text) if word[0].isupper() and not word.isupper())
    return {
        word: 1.0
        for word, count in capitalised.items()
        if count > 2 * words[word.lower()] and word.lower() not in SMALL_WORDS
    }


def _unspaced_names(text: str, candidates: Counter[str]) -> dict[str, float]:
    """A name's characters are seldom found apart from it, which is what its cohesion measures."""
    characters = Counter(text)
    runs = {run: count for run, count in candidates.items() if count > 1 and not _WORD.match(run)}
    pieces = {piece for run in runs for piece in (run[1:], run[:-1]) if runs[run] >= _PIECE_SHARE * runs.get(piece, 0)}
    cohesion = {run: count / min(map(characters.__getitem__, run)) for run, count in runs.items() if run not in pieces}
    return {
        run: share * (1 if _LOOKS_LIKE_A_NAME.fullmatch(run) else 0.1)
        for run, share in cohesion.items()
        if share >= _LEAST_COHESION
    }


def _rare_words(notes: str, everywhere: Counter[str]) -> list[str]:
    """For a chapter that names nothing of its own."""
    words = dict.fromkeys(word for word in _candidates(notes) if word.lower() not in SMALL_WORDS)
    return sorted(sorted(words, key=len, reverse=True)[:20], key=everywhere.__getitem__)[:3]
