"""Work out who speaks each sentence, on evidence alone. A role-play reply voices side characters as well as its own.

    Orrin's message:  *Petra frowns.* "The boat is mine," *she says.*    ->    Petra: The boat is mine

The evidence, from the strongest: a script's label, giving one's name, a tag, an action in the same paragraph, and the
narration just before. Where there is none, nobody is named.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby

from chatcompact.chat import UNNAMED
from chatcompact.memory.chapters import Passage
from chatcompact.text.clues import NAME, split_title, without_opener
from chatcompact.text.person_words import GIVEN_NAMES, SAYS, SURNAMES
from chatcompact.text.roster import Person, names_a_narrator
from chatcompact.text.sentences import Sentence, marks_speech, sentences
from chatcompact.text.stage import Beat, Figure, Stage

Context = tuple[Person, ...]  # The people who may be in some passages. A card that is not among them is a narrator.

_MOST_PARAGRAPH_SENTENCES = 200  # Each speech is compared with the rest of its paragraph.
_TAG_VERB = re.compile(rf"\b(?:{SAYS})\b|[说說道问問][。，]")
_FIRST_PERSON = re.compile(r"\b(?:I|[Mm]y|me)\b|我")
_LABEL = re.compile(rf"({NAME}|\w{{2,5}}(?=：))(?:: |：)(?=\S)")
_VOCATIVE = re.compile(rf"^({NAME}|\w{{2,4}}(?=[，！。？]))[,!?，！？。]|, ({NAME})[.,!?]|，(\w{{2,4}})[。！？]")
_GIVES_NAME = re.compile(
    rf"(?:\b(?:I['’]m|I am|[Mm]y name is|[Nn]ame['’]s|[Cc]all me) (?P<sure>{NAME})(?<!ish)(?<!ese)(?<!an)"
    rf"|(?:我是|^我叫|，我叫|^在下|鄙人|本人)(?:[^，。你]{{0,6}}的\w{{0,3}}?)?(?P<han>[{SURNAMES}]\w{{1,2}})"
    rf"|^(?:\w{{2,3}}，|[^\x00-\u3000]{{2}})??(?P<bare>[A-Z][a-z]++ [A-Z][a-z]++|[{SURNAMES}]\w{{2}}))[.,!，。！]"
)


@dataclass
class _Line:
    sentence: Sentence
    speaker: Figure | None = None
    beat: Beat = field(default_factory=lambda: Beat([], []))

    @property
    def leads_in(self) -> bool:
        return self.sentence.text.endswith((":", "：", ",", "，"))

    @property
    def is_tag(self) -> bool:
        return self.sentence.text[0].islower() or bool(_TAG_VERB.search(self.sentence.text, 0, 40))


def with_speakers(passages: Sequence[Passage], context: Context) -> list[list[Sentence]]:
    """Each passage's `sentences`, one for one, with their speakers: "" where nothing tells who it is.

    This takes several times as long as `sentences`, so leave it until a chapter's lines are known to be wanted.
    """
    stage = Stage(context)
    marked = [marks_speech(passage.text) for passage in passages]
    leaning: Counter[str] = Counter()  # Above zero for an author who usually marks speech, as prose does.
    for passage, is_marked in zip(passages, marked, strict=True):
        leaning[passage.speaker] += 1 if is_marked else -1
        if passage.role == "user":
            stage.player = stage.figures.get(passage.speaker)
    messages: list[list[_Line]] = []
    for passage in passages:
        lines = [_Line(sentence) for sentence in sentences(passage.text)]
        author = stage.figures.get(passage.speaker)
        if passage.role == "user":
            stage.begin(author or Figure(passage.speaker), is_player=True)
            _read_own_words(lines, stage)
        elif leaning[passage.speaker] < 0 and (author or passage.speaker == UNNAMED["assistant"]):
            stage.begin(author, is_player=False)
            _read_own_words(lines, stage)
        else:
            stage.begin(author, is_player=False)
            _read_prose(
                lines, stage, is_marked=marked[len(messages)], has_voice=bool(author and not leaning[passage.speaker])
            )
        messages.append(lines)
    # Only now, since somebody may give their name a message after they first speak.
    return [[_told(line) for line in lines] for lines in messages]


def _told(line: _Line) -> Sentence:
    text, spoken, paragraph, _ = line.sentence
    return Sentence(text, spoken, paragraph, line.speaker.label if line.speaker else "")


def _paragraphs(lines: list[_Line], stage: Stage) -> list[list[_Line]]:
    """Those that need reading. A script's lines are settled here."""
    paragraphs = []
    for _, group in groupby(lines, lambda line: line.sentence.paragraph):
        paragraph = list(group)
        first = paragraph[0].sentence
        label = _LABEL.match(first.text)
        if first.speaker:
            voice = None if names_a_narrator(first.speaker) else stage.figures.get(first.speaker, Figure(first.speaker))
        elif label and label[1] in stage.figures:
            voice = stage.figures[label[1]]
            paragraph[0].sentence = first._replace(text=first.text[label.end() :], spoken=True)
        else:
            size = _MOST_PARAGRAPH_SENTENCES
            paragraphs += [paragraph[start : start + size] for start in range(0, len(paragraph), size)]
            continue
        for line in paragraph:
            if line.sentence.spoken or _is_own_action(line):
                line.speaker = voice
    return paragraphs


def _is_own_action(line: _Line) -> bool:
    """As in "*I nod*" and "*nods*"."""
    return line.sentence.text[0].islower() or bool(_FIRST_PERSON.search(line.sentence.text))


def _read_own_words(lines: list[_Line], stage: Stage) -> None:
    """A message in its author's own voice: the player's, or one of a plain chat. It may still quote somebody else."""
    author, is_player = stage.author, stage.author is stage.player is not None
    paragraphs = _paragraphs(lines, stage)
    labelled = [paragraph for paragraph in paragraphs if _LABEL.match(paragraph[0].sentence.text)]
    narration = [line for line in lines if not line.sentence.spoken]
    is_first_person = any(_FIRST_PERSON.search(line.sentence.text) for line in narration)
    for paragraph in paragraphs:
        if len(labelled) > 1 and not is_player and _LABEL.match(paragraph[0].sentence.text):
            continue  # Text messages from people whom we do not know.
        for line in paragraph:
            if not line.sentence.spoken:
                line.beat = stage.read(line.sentence.text)
                is_about_another = any(figure.name and figure is not author for figure in line.beat.subjects[:1])
                if _is_own_action(line) or (is_player and not is_about_another):
                    line.speaker = author
            elif is_player:
                for figure in stage.named_in(line.sentence.text):
                    stage.bring_forward(figure)
        for start, speech in _speeches(paragraph):
            if is_player or is_first_person:
                speaker = _tagged(paragraph, start)
                if speaker and not is_first_person and not _is_named_in(paragraph, speaker, stage):
                    speaker = None  # A player who writes "he says" means their own character.
            else:
                speaker = _tagged(paragraph, start) or _acting(paragraph, start)
            for line in speech:
                line.speaker = speaker or author


def _is_named_in(paragraph: list[_Line], figure: Figure, stage: Stage) -> bool:
    return any(figure in stage.named_in(line.sentence.text) for line in paragraph if not line.sentence.spoken)


def _read_prose(lines: list[_Line], stage: Stage, *, is_marked: bool, has_voice: bool) -> None:
    if not is_marked and not has_voice:
        for line in lines:
            line.sentence = line.sentence._replace(spoken=False)
    turns: list[Figure | None] = []  # Who spoke in each paragraph with speech.
    before: list[_Line] = []
    called = None
    for paragraph in _paragraphs(lines, stage):
        is_answer = any(line.sentence.spoken for line in before) and (
            paragraph[0].sentence.spoken or paragraph[0].sentence.text[0].islower()
        )
        besides = turns[-1] if is_answer else None
        for line in paragraph:
            if not line.sentence.spoken:
                line.beat = stage.read(line.sentence.text, besides)
                besides = None if line.beat.subjects else besides
                if _FIRST_PERSON.search(line.sentence.text):
                    line.speaker = stage.author
        spoken = [line for line in paragraph if line.sentence.spoken]
        speaker = None
        for start, speech in _speeches(paragraph):
            speaker = _tagged(paragraph, start) or _acting(paragraph, start) or speaker
            if not speaker and is_answer and called and called is not turns[-1]:
                speaker = called
            if not speaker and not any(line.beat.others for line in paragraph):
                speaker = _holding_the_floor(before, turns, stage)
            for line in speech:
                line.speaker = speaker
        if spoken:
            _heed_names(spoken, stage)
            turns.append(spoken[-1].speaker)
            called = _addressed(spoken, stage)
            if spoken[-1].speaker:
                stage.bring_forward(spoken[-1].speaker)
        before = paragraph


def _addressed(speech: list[_Line], stage: Stage) -> Figure | None:
    for line in reversed(speech):
        for name in _VOCATIVE.findall(line.sentence.text):
            figure = stage.figures.get("".join(name))
            if figure and figure is not stage.player:
                return figure
    return None


def _speeches(paragraph: list[_Line]) -> list[tuple[int, list[_Line]]]:
    """Each unbroken run of speech, and where it starts."""
    speeches = []
    start = 0
    for spoken, group in groupby(paragraph, lambda line: line.sentence.spoken):
        run = list(group)
        if spoken:
            speeches.append((start, run))
        start += len(run)
    return speeches


def _tagged(paragraph: list[_Line], start: int) -> Figure | None:
    """By "Petra says:" before a speech or "says Petra" after it. One that we cannot follow gives a nameless figure."""
    if start and paragraph[start - 1].leads_in:
        if paragraph[start - 1].beat.subjects:
            return paragraph[start - 1].beat.subjects[-1]
        if start == 1 and paragraph[0].sentence.text[0].islower():
            return Figure()
    after = next((line for line in paragraph[start:] if not line.sentence.spoken), None)
    if after and after.is_tag and not after.sentence.text.endswith((":", "：")):
        if after.beat.subjects:
            return after.beat.subjects[0]
        if after.sentence.text[0].islower():
            return Figure()
    return None


def _acting(paragraph: list[_Line], start: int) -> Figure | None:
    """Whoever acts before a speech in its paragraph, or else after it."""
    for line in reversed(paragraph[:start]):
        if line.beat.subjects:
            return line.beat.subjects[0]
    for line in paragraph[start:]:
        if line.beat.subjects and not line.sentence.text.endswith((":", "：")):
            return line.beat.subjects[0]
    return None


def _holding_the_floor(before: list[_Line], turns: list[Figure | None], stage: Stage) -> Figure | None:
    """Who speaks a paragraph that does not say, going by the one before it and by who has spoken in the message."""
    if not before:
        return stage.author or stage.alone()
    alone = stage.alone()
    if alone and not any(line.sentence.spoken for line in before) and set(turns) <= {None, alone} and stage._topic:
        return alone
    last = turns[-1] if turns else None
    is_monologue = len(set(turns)) == 1
    if any(line.sentence.spoken for line in before):
        goes_on = is_monologue and last is stage.author and not before[-1].sentence.spoken
        if goes_on:
            return last
        # Among a narrator's many people, two turns do not tell whose the third is.
        is_duet = (
            stage.author and len(set(turns) - {None}) == 2 and stage.author in turns[-2:] and turns[-2] is not last
        )
        return turns[-2] if is_duet and last else None
    everybody = {figure for line in before for figure in (*line.beat.subjects, *line.beat.others)}
    subjects = [figure for line in before for figure in line.beat.subjects[:1] if figure is not stage.player]
    if not subjects:
        if last is stage.author and not any(figure.name for figure in everybody - {last}):
            return last
        return last if is_monologue and everybody <= {last, stage.player} else None
    if subjects[-1] is last or subjects[-1] is stage.author:
        return subjects[-1]
    # Once somebody else has spoken, the narration may be only a glance at a listener.
    has_rival = bool(turns) and (last is None or bool(last.name))
    return subjects[-1] if len(everybody) == 1 and before[-1].beat.subjects and not has_rival else None


def _heed_names(spoken: list[_Line], stage: Stage) -> None:
    """Whoever gives a name as their own is that person."""
    for line in spoken:
        speaker, figure = line.speaker, _self_named(line, stage)
        if figure:
            if speaker and not speaker.name:
                speaker.become(figure)
            for each in spoken:
                if each.speaker is speaker:
                    each.speaker = figure
            return


def _self_named(line: _Line, stage: Stage) -> Figure | None:
    found = _GIVES_NAME.search(line.sentence.text)
    if not found:
        return None
    name = found["sure"] or found["han"] or found["bare"]
    figure = stage.figures.get(name)
    is_nameless = line.speaker is not None and not line.speaker.name
    if (figure and figure is stage.player) or without_opener(name) != name:
        return None
    if found["bare"] and (
        not is_nameless or split_title(name)[0] or (figure and figure is not stage.author and stage.has_shown(figure))
    ):
        return None
    if not figure and is_nameless and (name < "\u3040" or any(each in GIVEN_NAMES for each in name[1:])):
        return stage.add(name)
    return figure
