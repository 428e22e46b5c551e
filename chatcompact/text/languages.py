"""Tell which of Snowball's languages a text is in, from its commonest words."""

# For each, a few words that are common in any prose and rare in its neighbours' in this table.
_MARKERS = {
    "english": "the and you that with have this what she was",
    "basque": "eta ez da bat dut zen baina dago nire zer",
    "catalan": "amb els però això és aquest molt què també meu",
    "czech": "jsem není ale jsi jako když byl který už že",
    "danish": "og jeg ikke det af hvad mig noget havde efter",
    "dutch": "het een ik niet dat van maar zijn voor heb",
    "esperanto": "kaj estas ĉu tiu kun sed ŝi estis kiu ĉi",
    "estonian": "ei see oli aga kui mis oma ning siis seda",
    "finnish": "ei että hän mutta minä sinä olen kun niin mitä",
    "french": "les et est je vous pas une dans elle pour",
    "german": "und ich nicht ist das die sie ein mit auf",
    "hungarian": "az és nem hogy egy van meg csak már volt",
    "indonesian": "yang dan tidak aku itu ini dengan kamu untuk dia",
    "irish": "agus tá ní bhí mé sé sí ach raibh sin",
    "italian": "che di non il è per sono gli della anche",
    "lithuanian": "ir kad aš yra buvo kaip jis tik iš savo",
    "norwegian": "og jeg ikke det av hva meg noe hadde etter",
    "polish": "się nie jest że jak czy tylko był już jestem",
    "portuguese": "não uma você com os é ela ele em muito",
    "romanian": "și nu în să este pe cu dar sunt că",
    "serbian": "је није сам што али ће nije sam što će",
    "sesotho": "ho ka ba hore empa joale haholo motho hae tsa",
    "spanish": "el los y una pero con está las qué por",
    "swedish": "och jag inte att är det för med hon vad",
    "turkish": "bir ve bu için değil ama çok gibi daha var",
    "nepali": "छ छन् र पनि थियो मेरो छैन गर्न भयो लागि",
    "persian": "است که را این از می برای با بود آن",
}
# Languages that their script gives away, unless the table above says otherwise. Each has its first and last letter.
_SCRIPTS = {
    "greek": "\u0370\u03ff",
    "russian": "\u0400\u04ff",
    "armenian": "\u0530\u058f",
    "yiddish": "\u0590\u05ff",
    "arabic": "\u0600\u06ff",
    "hindi": "\u0900\u097f",
    "tamil": "\u0b80\u0bff",
}
_SHARED_SCRIPTS = ("serbian", "nepali", "persian")
_SAMPLE_CHARACTERS = 2000
_LEAST_MARKERS = 3
_MARKER_SETS = {language: frozenset(markers.split()) for language, markers in _MARKERS.items()}


def language_of(text: str) -> str:
    """Snowball's name for it, judged from the text's start. "english" when in doubt."""
    found = set(text[:_SAMPLE_CHARACTERS].lower().split())
    counts = {language: len(markers & found) for language, markers in _MARKER_SETS.items()}
    best = max(counts, key=counts.__getitem__)
    return best if counts[best] >= _LEAST_MARKERS else "english"


def is_english(text: str) -> bool:
    """Whether it surely is."""
    return len(_MARKER_SETS["english"].intersection(text[:_SAMPLE_CHARACTERS].lower().split())) >= _LEAST_MARKERS


def stemmer_for(word: str, language: str) -> str:
    """A word in a script of its own needs no other clue."""
    if word.isascii() or language in _SHARED_SCRIPTS:
        return language
    for name, letters in _SCRIPTS.items():
        if letters[0] <= word[0] <= letters[1]:
            return name
    return language
