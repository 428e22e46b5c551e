"""Work out who speaks each sentence, on evidence alone. A role-play reply voices side characters as well as its own.

    Orrin's message:  *Petra frowns.* "The boat is mine," *she says.*    ->    Petra: The boat is mine

The evidence, from the strongest: a script's label, giving one's name, a tag, an action in the same paragraph, being
addressed, and the narration just before. Where there is none, nobody is named.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import attrgetter

from chatcompact.chat import UNNAMED
from chatcompact.memory.chapters import Passage
from chatcompact.text.clues import FIRST_PERSON_WORD, NAME, split_title, without_opener
from chatcompact.text.patterns import regex
from chatcompact.text.person_words import GIVEN_NAMES, SAYS, SURNAMES
from chatcompact.text.roster import Person, names_a_narrator
from chatcompact.text.sentences import Sentence, marks_speech, sentences
from chatcompact.text.stage import NOBODY, Figure, Stage
from chatcompact.text.words import has_han

Context = tuple[Person, ...]  # The people who may be in some passages. A card that is not among them is a narrator.

_MOST_PARAGRAPH_SENTENCES = 200  # Each speech is compared with the rest of its paragraph.
_LONE_VOICE_SPEECHES = 3
_GLANCE_BYTES = 50  # "Petra coughs." may only show a listener. Narration that dwells on somebody gives them the floor.
_COLONS = (":", "：")
_TAG_VERB = regex(rf" (?:{SAYS})\b|说[。，]|說[。，]|道[。，]|问[。，]|問[。，]")
_WATCHES = regex(r"\b(?:(?:look|star|gaz|glanc|glar)\w* (?:\w+ )?at|watch\w*) h(?:im|er)\b|[看望盯瞪][着了向][他她]")
_LABEL = regex(rf"({NAME}|\w{{2,5}}(?=：))(?:: |：)(?=\S)")
_CALLS_FIRST = regex(rf"({NAME}|\w{{2,4}})(?:[!！]|, (?!(?:the|an?|your|head) )|，(?!是))")
_CALLS_LAST = regex(rf", ({NAME})[.,!?]|，(\w{{2,4}})[。！？]")
_NAME_IS = regex(
    rf"(?:I['’]m|I am|My name is|my name is|Name['’]s|name['’]s|Call me|call me) ({NAME})(?<!ish)(?<!ese)(?<!an)[.,!]"
)
_HAN_NAME_IS = regex(
    rf"(?:我是|我叫(?<![^，]..)|在下(?<!...)|鄙人|本人)(?:[^，。你]{{0,6}}的\w{{0,3}}?)?([{SURNAMES}]\w{{1,2}})[，。！]"
)
_BARE_NAME = regex(rf"(?:\w{{2,3}}，|[^\x00-\u3000]{{2}})??([A-Z][a-z]++ [A-Z][a-z]++|[{SURNAMES}]\w{{2}})[.,，。]")


class _Line:
    """A sentence, and what has been made out about it so far."""

    __slots__ = ("beat", "paragraph", "speaker", "spoken", "text")

    def __init__(self, sentence: Sentence) -> None:
        self.text, self.spoken, self.paragraph, label = sentence
        self.speaker = Figure(label) if label else None
        self.beat = NOBODY


_Paragraph = list[_Line]


def with_speakers(passages: Sequence[Passage], context: Context) -> list[list[Sentence]]:
    """Each passage's `sentences`, one for one, with their speakers: "" where nothing tells who it is.

    This takes several times as long as `sentences`, so leave it until a chapter's lines are known to be wanted.
    """
    stage = Stage(context, "".join(passage.text for passage in passages))
    marked = [marks_speech(passage.text) for passage in passages]
    leaning: Counter[str] = Counter()  # Above zero for an author who usually marks speech, as prose does.
    for passage, is_marked in zip(passages, marked, strict=True):
        leaning[passage.speaker] += 1 if is_marked else -1
        if passage.role == "user":
            stage.player = stage.figures.get(passage.speaker)
    messages = []
    for passage, is_marked in zip(passages, marked, strict=True):
        lines = list(map(_Line, sentences(passage.text)))
        is_player = passage.role == "user"
        author = stage.figures.get(passage.speaker) or (Figure(passage.speaker) if is_player else None)
        has_voice = leaning[passage.speaker] <= 0 and (author or passage.speaker == UNNAMED["assistant"])
        stage.begin(author, is_player=is_player)
        if is_player or (has_voice and not is_marked):
            _read_own_words(_paragraphs(lines, stage), stage, is_marked=is_marked)
        else:
            if not is_marked:
                for line in lines:
                    line.spoken = False
            _read_prose(_paragraphs(lines, stage), stage)
        messages.append(lines)
    _give_to_lone_voice(passages, messages, stage)
    # Only now, since somebody may give their name a message after they first speak.
    return [_told(lines) for lines in messages]


def _give_to_lone_voice(passages: Sequence[Passage], messages: list[list[_Line]], stage: Stage) -> None:
    """Where nobody but a card's own character is shown to speak, the rest of its speech is theirs too."""
    if len(stage.voices) != 1:
        return
    for passage, lines in zip(passages, messages, strict=True):
        author = stage.figures.get(passage.speaker)
        if author in stage.voices and stage.voices.total() >= _LONE_VOICE_SPEECHES:
            for line in lines:
                if line.spoken and not line.speaker:
                    line.speaker = author


def _told(lines: list[_Line]) -> list[Sentence]:
    return [
        Sentence(line.text, line.spoken, line.paragraph, line.speaker.label if line.speaker else "") for line in lines
    ]


def _paragraphs(lines: list[_Line], stage: Stage) -> list[_Paragraph]:
    """Those that need reading. A script's lines are settled here."""
    paragraphs = []
    for _, group in groupby(lines, attrgetter("paragraph")):
        paragraph = list(group)
        first = paragraph[0]
        if first.speaker:
            name = first.speaker.name
            _give(paragraph, None if names_a_narrator(name) else stage.figures.get(name, first.speaker))
            continue
        label = (":" in first.text or "：" in first.text) and _LABEL.match(first.text)
        if label and label[1] in stage.figures:
            first.text, first.spoken = first.text[label.end() :], True
            _give(paragraph, stage.figures[label[1]])
            continue
        if len(paragraph) <= _MOST_PARAGRAPH_SENTENCES:
            paragraphs.append(paragraph)
            continue
        for start in range(0, len(paragraph), _MOST_PARAGRAPH_SENTENCES):
            paragraphs.append(paragraph[start : start + _MOST_PARAGRAPH_SENTENCES])
    return paragraphs


def _give(paragraph: _Paragraph, voice: Figure | None) -> None:
    """Its speech, and actions such as "*I nod*" and "*nods*"."""
    for line in paragraph:
        is_own = line.spoken or line.text[0].islower() or FIRST_PERSON_WORD.search(line.text)
        line.speaker = voice if is_own else None


def _read_own_words(paragraphs: list[_Paragraph], stage: Stage, *, is_marked: bool) -> None:
    """A message in its author's own voice: the player's, or one of a plain chat."""
    author = stage.author
    is_player = author is not None and author is stage.player
    labelled = [paragraph for paragraph in paragraphs if _LABEL.match(paragraph[0].text)]
    for paragraph in paragraphs:
        if len(labelled) > 1 and not is_player and _LABEL.match(paragraph[0].text):
            continue  # Text messages from people whom we do not know.
        _give(paragraph, author)
        for line in paragraph:
            if not line.spoken:
                line.beat = stage.read(line.text)
                if is_player and not any(figure.name and figure is not author for figure in line.beat.subjects[:1]):
                    line.speaker = author
            elif is_player:
                for figure in stage.named_in(line.text):
                    stage.bring_forward(figure)
    if is_marked:
        _find_quoted(paragraphs, stage)


def _find_quoted(paragraphs: list[_Paragraph], stage: Stage) -> None:
    """A player may write another's lines too. One who never says "I" means their own character by "he"."""
    narration = " ".join(line.text for paragraph in paragraphs for line in paragraph if not line.spoken)
    is_first_person = bool(FIRST_PERSON_WORD.search(narration))
    named = stage.named_in(narration)
    for paragraph in paragraphs:
        for start, speech in _speeches(paragraph):
            tagged = _tagged(paragraph, start)
            speaker = tagged or _acting(paragraph, start)
            if speaker and speaker is not stage.author and (is_first_person or speaker in named or speaker.noun):
                for line in speech:
                    line.speaker = tagged  # Beside another's action, the words could be either's.


def _read_prose(paragraphs: list[_Paragraph], stage: Stage) -> None:
    turns: list[Figure | None] = []  # Who spoke in each paragraph with speech.
    before: _Paragraph = []
    said: list[_Line] = []  # The speech in the paragraph before.
    for paragraph in paragraphs:
        is_answer = said and (paragraph[0].spoken or paragraph[0].text[0].islower())
        spoken = _read_narration(paragraph, stage, besides=turns[-1] if is_answer else None)
        if spoken:
            if len(spoken) < len(paragraph):
                _give_by_narration(paragraph)
            if not spoken[0].speaker:
                speaker = _answering(said, before, turns, stage) if said else _holding_the_floor(before, turns, stage)
                for line in spoken:
                    line.speaker = line.speaker or speaker
            _heed_names(spoken, stage)
            last = spoken[-1].speaker
            turns.append(last)
            if last:
                stage.voices[last] += 1
                stage.bring_forward(last)
        before, said = paragraph, spoken


def _read_narration(paragraph: _Paragraph, stage: Stage, *, besides: Figure | None) -> list[_Line]:
    """Returns the speech, which is left to read."""
    spoken = []
    for line in paragraph:
        if line.spoken:
            spoken.append(line)
            continue
        line.beat = stage.read(line.text, besides)
        if line.beat.subjects:
            besides = None
        if stage.author and FIRST_PERSON_WORD.search(line.text):
            line.speaker = stage.author
    return spoken


def _give_by_narration(paragraph: _Paragraph) -> None:
    """By the tags and actions beside each speech."""
    # Chinese has no capitals, so an action that seems to be nobody's may hide a name that we do not know.
    speaker = Figure() if has_han(paragraph[0].text) else None
    for start, speech in _speeches(paragraph):
        speaker = _tagged(paragraph, start) or _acting(paragraph, start) or speaker
        for line in speech:
            line.speaker = speaker


def _speeches(paragraph: _Paragraph) -> Iterator[tuple[int, list[_Line]]]:
    """Each unbroken run of speech, and where it starts."""
    start = 0
    for spoken, group in groupby(paragraph, attrgetter("spoken")):
        run = list(group)
        if spoken:
            yield start, run
        start += len(run)


def _tagged(paragraph: _Paragraph, start: int) -> Figure | None:
    """By "Petra says:" before a speech or "says Petra" after it. One that we cannot follow gives a nameless figure."""
    if start and paragraph[start - 1].text.endswith((*_COLONS, ",", "，")):
        lead = paragraph[start - 1]
        if lead.beat.subjects:
            return lead.beat.subjects[-1]
        if lead.text.endswith(_COLONS) or (start == 1 and lead.text[0].islower()):
            return Figure()
    for line in paragraph[start:]:
        if line.spoken:
            continue
        if line.text.endswith(_COLONS):
            return None
        if line.text[0].islower():
            return line.beat.subjects[0] if line.beat.subjects else Figure()
        return line.beat.subjects[0] if line.beat.subjects and _TAG_VERB.search(line.text, 0, 40) else None
    return None


def _acting(paragraph: _Paragraph, start: int) -> Figure | None:
    """Whoever acts before a speech in its paragraph, or else after it."""
    for line in (*reversed(paragraph[:start]), *paragraph[start:]):
        subjects = line.beat.subjects
        if subjects and not (line.text.endswith(_COLONS) and line in paragraph[start:]):
            return Figure() if _is_shared(subjects) else subjects[0]
    return None


def _is_shared(subjects: Sequence[Figure]) -> bool:
    """As in "Odo starts, but Petra is faster", after which either may speak."""
    return len(subjects) > 1 and bool(subjects[-1].name) and subjects[-1] is not subjects[0]


def _answering(said: list[_Line], before: _Paragraph, turns: list[Figure | None], stage: Stage) -> Figure | None:
    """Who speaks a paragraph that does not say, straight after other speech."""
    last = turns[-1]
    for line in reversed(said):
        called = _addressed(line.text, stage)
        if called and called not in (last, stage.player):
            return called
    if not last:
        return None
    voices = set(turns)
    if voices == {stage.author}:
        return None if before[-1].spoken else last
    if stage.author:
        is_duet = len(voices - {None}) == 2 and stage.author in turns[-2:]
    else:  # Among a narrator's many people, anybody could cut in unless the two have the scene to themselves.
        is_duet = len(voices) == 2 and voices == stage.present()
    return turns[-2] if is_duet and turns[-2] is not last else None


def _holding_the_floor(before: _Paragraph, turns: list[Figure | None], stage: Stage) -> Figure | None:
    """Who speaks a paragraph that does not say, going by the narration before it and by who has spoken so far."""
    if not before:
        return stage.spoken_to()
    last = turns[-1] if turns else None
    everybody = {figure for line in before for figure in (*line.beat.subjects, *line.beat.others)}
    subjects = [figure for line in before for figure in line.beat.subjects[:1] if figure is not stage.player]
    if not subjects:
        return last if len(set(turns)) == 1 and everybody <= {last, stage.player} else None
    subject = subjects[-1]
    if subject in (last, stage.author):
        return None if _is_shared(before[-1].beat.subjects) else subject
    if everybody - {stage.player} != {subject} or not before[-1].beat.subjects:
        return None
    if not turns or (last and not last.name):
        return subject
    about = " ".join(line.text for line in before if line.beat.subjects)
    if _WATCHES.search(before[-1].text):
        return None  # Whoever is watched may well go on.
    is_named = not subject.name or subject in stage.named_in(about)
    return subject if is_named and len(about.encode()) >= _GLANCE_BYTES else None


def _addressed(speech: str, stage: Stage) -> Figure | None:
    found = _CALLS_LAST.search(speech) or _CALLS_FIRST.match(speech)
    return stage.figures.get(found[found.lastindex or 0]) if found else None


def _heed_names(spoken: list[_Line], stage: Stage) -> None:
    """Whoever gives a name as their own is that person, and whoever calls out to somebody is not."""
    for line in spoken:
        speaker, figure = line.speaker, _self_named(line, stage)
        if not figure and speaker and speaker.name and _addressed(line.text, stage) is speaker:
            figure = Figure()
        if figure:
            if speaker and not speaker.name:
                speaker.become(figure)
            for each in spoken:
                if each.speaker is speaker:
                    each.speaker = figure
            return


def _self_named(line: _Line, stage: Stage) -> Figure | None:
    is_nameless = line.speaker is not None and not line.speaker.name
    stated = (_HAN_NAME_IS if has_han(line.text) else _NAME_IS).search(line.text)
    found = stated or (is_nameless and _BARE_NAME.match(line.text))
    if not found or without_opener(found[1]) != found[1]:
        return None
    name = found[1]
    figure = stage.figures.get(name)
    if figure and figure is stage.player:
        return None
    if not stated and (split_title(name)[0] or (figure in stage.recent and figure is not stage.author)):
        return None  # They may only be greeting somebody.
    if not figure and is_nameless and (name < "\u3040" or any(each in GIVEN_NAMES for each in name[1:])):
        figure = stage.figures[name] = Figure(name)
    return figure
