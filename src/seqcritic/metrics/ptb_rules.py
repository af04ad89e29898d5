"""Penn Treebank token rules, inferred from the output of Stanford's PTBTokenizer 3.4.1.

The patterns match the outline of a text (see `characters.outline`), not the text itself.
"""

from collections.abc import Callable
from functools import cache

from seqcritic.metrics import characters

BRACKETS = {"(": "-lrb-", ")": "-rrb-", "[": "-lsb-", "]": "-rsb-", "{": "-lcb-", "}": "-rcb-"}
FUSED_WORDS = frozenset(["cannot", "gonna", "gotta", "wanna", "lemme", "gimme"])

# Abbreviations that keep their full stop. Those that can end a sentence keep it even when a
# letter follows directly.
TITLES = (
    r"a\.k\.a|adj|adm|adv|alex|assoc|asst|attys?|ave|brig|capt|cf|cie|cmdr|col|comdr|cpl|dept|det|"
    "drs?|elec|ens|ft|gen|govs?|hon|insp|invt|jos|lieut|lt|maj|messrs|mlle|mme|mrs?|ms|msgr|mt|"
    "natl|pfc|ph|pres|profs?|pvt|reps?|rev|sens?|sfc|sgt|spc|ste?|supts?|treas|vs|wm|m(?-i:[ft])g"
)
ENDINGS = (
    r"al|ala|apr|ariz|assn|aug|bancorp|bhd|bldg|blvd|bros|calif|co|colo|conn|corp|cos|ct|dak|dec|"
    r"ed\.d|esq|est|etc|ext|feb|fla|fri|ga|inc|ind|intl|jan|jr|jul|jun|kans?|ky|ltd|mar|md|mich|"
    r"minn|mo|mon|mont|neb|nev|nov|oct|okla|penn|ph\.d|plc|rd|rt|sept?|seq|sq|sr|sys|tel|tenn|thu|"
    "thurs|tues?|univ|va|vt|wed|wisc?|wyo|pp?t(?-i:[ey])s?|"
    "(?=(?-i:[A-Z]))(?:ark|az|del|ill|la|mass|miss|ore|pa|tex|wash)"
)
BEFORE_NUMBERS = "art|ca|figs?|nos?|op|pp|prop"

# Capitalised, these show that the full stop after a single letter ended a sentence.
_OPENERS = (
    "a|about|according|additionally|after|an|as|at|but|earlier|he|her|here|however|if|in|it|last|"
    "many|more|now|once|one|other|our|she|since|so|some|such|that|the|their|then|there|these|they|"
    r"this|we|what|when|while|yet|you|mr\.|ms\."
)
_EXTENSIONS = (
    "bat|bmp|c|cgi|class|cpp|dll|docx?|exe|gif|gz|h|html?|jar|java|jpe?g|mov|mp3|pdf|php|pl|png|"
    "ppt|ps|py|sql|tar|txt|wav|x|xml|zip"
)
_SIGNS = {
    **BRACKETS,
    **{"¢": "cents", "£": "#", "¤": "$", "€": "$", "₠": "$"},
    **{"¼": "1/4", "½": "1/2", "¾": "3/4", "⅓": "1/3", "⅔": "2/3"},
    **{"&amp;": "&", "&lt;": "<", "&gt;": ">"},
}
_QUOTES = str.maketrans(
    {"‘": "`", "‛": "`", "‹": "`", "’": "'", "›": "'", "“": "``", "«": "``", "”": "''", "»": "''"}
)
_PARENTHESES = str.maketrans({"(": "-lrb-", ")": "-rrb-"})


def spell_sign(token: str) -> str:
    return _SIGNS.get(token, token)


def _spell_quotes(token: str) -> str:
    return token.replace("&apos;", "'").translate(_QUOTES)


def _spell_parentheses(token: str) -> str:
    return token.translate(_PARENTHESES)


def _spell_ampersands(token: str) -> str:
    return token.replace("&amp;", "&")


def _drop(token: str) -> str:
    return ""


_Row = tuple[str, str, str, Callable[[str], str]]

_LETTERS = f"A-Za-z{characters.LETTER}\u00ad"
_DIGITS = f"0-9{characters.DIGIT}"
_LETTER = f"[{_LETTERS}]"
_DIGIT = f"[{_DIGITS}]"
_ALNUM = f"[{_LETTERS}{_DIGITS}]"
_WORD_LETTER = f"(?:[{_LETTERS}{characters.MARK}]|&[aeiouAEIOU](?i:acute|grave|uml);)"
_WORD_PART = f"{_WORD_LETTER}(?:{_WORD_LETTER}|{_DIGIT}|[\u200c\u200d]{_WORD_LETTER})*+"
_WORD = f"{_WORD_PART}(?:[.!?]{_WORD_PART})*"
_APOSTROPHE = "(?:['’]|&apos;)"
_ANY_APOSTROPHE = "(?:['’`‘‛]|&apos;)"
_CLITIC = f"{_APOSTROPHE}(?i:[smd]|re|ve|ll)"
_NOT = f"[nN]{_ANY_APOSTROPHE}[tT]"
_INITIALS = r"[A-Za-z](?:\.[A-Za-z])+"


@cache
def rule_table() -> list[_Row]:
    """Rows of first character, token, context and spelling.

    A repeat that can run far and then fail is bounded, which keeps the scan linear in time.
    """
    return [*_word_rules(), *_apostrophe_rules(), *_compound_rules(), *_sign_rules()]


def _word_rules() -> list[_Row]:
    start = f"[{_LETTERS}{characters.MARK}&]"
    fused = "|".join(f"{word[:3]}(?={word[3:]})" for word in sorted(FUSED_WORDS))
    host = "[A-Za-z\u00ad]*[A-MO-Za-mo-z]"
    return [
        (characters.UNSPACED, f".{characters.MARK}*", "", str),
        ("[cglwCGLW]", f"(?i:{fused})", "(?i:not|..)", str),
        (start, _WORD, _CLITIC, str),
        ("[A-Za-z]", host, _NOT, str),
        (start, _WORD, "", str),
        (start, rf"{_WORD}\.", "[,;:]", str),
        ("[A-Za-z]", "[A-Za-z]", rf"\. (?=[A-Z])(?i:{_OPENERS}) ", str),
        ("[A-Za-z]", rf"(?:{_INITIALS}|[A-Za-z])\.", "", str),
        ("[A-Za-z]", rf"(?i:{TITLES})\.", "", str),
        ("[A-Za-z]", rf"(?i:{ENDINGS})\.", "..", str),
        ("[A-Za-z]", rf"(?i:{BEFORE_NUMBERS})\.", f" ?{_DIGIT}", str),
    ]


def _apostrophe_rules() -> list[_Row]:
    mark, any_mark = _APOSTROPHE, _ANY_APOSTROPHE
    fixed = r"cont'd\.?|nor'easter|c'mon|e'er|s'mores|ev'ry|li'l|nat'l|cap'n|c'est"
    return [
        ("'", "'[tT]", "(?i:is|was)", str),
        ("['’&]", _CLITIC, "[^A-Za-z]", _spell_quotes),
        ("[’&]", _CLITIC, "", _spell_quotes),
        ("[nN]", _NOT, "[^A-Za-z]", _spell_quotes),
        ("['’&]", f"{mark}(?i:n{mark}|em|till?|cause|[2-9]0s)", "", str),
        ("['’&]", f"{mark}[nN]", "", str),
        ("['’&]", f"{mark}[0-9][0-9]", " ", str),
        ("[A-Za-z]", f"(?i:{fixed}|o{any_mark}o|(?:dunkin|somethin|ol|[ldj]){mark})", "", str),
        ("[yY]", f".{mark}", _LETTER, str),
        ("[A-HJ-XZn]", f".{any_mark}{_LETTER}{{2,}}", "", str),
        (_LETTER, f"{_LETTER}+[aeiouyAEIOUY]{any_mark}[aeiouA-Z]{_LETTER}*", "", str),
        ("'", "'", "[A-Za-z][^ ]", _drop),
    ]


def _compound_rules() -> list[_Row]:
    part = f"(?:[dDoOlL]{_ANY_APOSTROPHE}{_ALNUM})?{_ALNUM}+"
    joined = f"{part}(?:[-_‐‑]{part})*"
    dotted = rf"[A-Za-z0-9][A-Za-z0-9.,]{{0,64}}+(?:-(?:{_INITIALS}\.|[A-Za-z0-9]+))+"
    slashed = "[A-Za-z0-9]+(?:-[A-Za-z]+){0,2}"
    company = r"[A-Z]+(?:(?:&amp;|[+&])[A-Z]+)+"
    # Each class lists the signs that the Java tokenizer was seen to keep at that position.
    edge = rf"{_LETTERS}0-9#$%&'*+/:;=@\[\\\]^_`~‘’“”–—…{characters.SYMBOL}"
    inner = f"[{edge}!,.?-]"
    path = f"{inner}+[{edge}]"
    label = f"[a-z{characters.LETTER}#%&*+~]{{1,64}}+"
    site = (
        rf"(?i:www)\.(?:[{edge}-]{{1,64}}+\.){{1,8}}[A-Za-z]{{2,4}}|"
        rf"(?:{label}\.){{1,8}}(?i:com|edu|net|org)"
    )
    domain = f"[{edge}!,?-]+"
    phone = r"(?:\(\d{2,3}\) ?|\+(?:\d{2,4}-){1,2})\d{3,4}[- ]?\d{3,5}"
    return [
        (_ALNUM, joined, "", str),
        (_ALNUM, rf"{joined}\.", "[,;:]", str),
        (_ALNUM, dotted, "", str),
        (_ALNUM, rf"{dotted}\.", "[,;:]", str),
        (_ALNUM, rf"{slashed}(?:\\?/{slashed}){{1,2}}", "", str),
        ("[A-Z]", company, "", _spell_ampersands),
        ("[A-Z]", rf"{company}\.", "[,;:]", _spell_ampersands),
        ("[A-Z]", r"[A-Z]+\$", "", str),
        ("[A-Za-z]", r"(?i:c\+\+|[cf]#|anti-|pro-|s&p-500)", "", str),
        (f"[-+.,:{_DIGITS}]", f"[-+]?(?:{_DIGIT}*(?:[.,:]{_DIGIT}+)+|{_DIGIT}+)", "", str),
        (_DIGIT, r"(?:\d{1,4}-)?\d{1,4}(?:\\?/|⁄)\d{1,4}", "", str),
        (_DIGIT, r"\d{1,2}[-/]\d{1,2}[-/]\d{2,4}", "", str),
        ("[(+]", phone, "", _spell_parentheses),
        (_ALNUM, rf"{_ALNUM}++(?:\.{_ALNUM}++){{0,8}}\.(?i:{_EXTENSIONS})", "[ .?!,]", str),
        ("[hH]", f"(?i:https?)://{path}", "", str),
        (f"[{_LETTERS}]", f"(?:{site})(?:/{path})?", "", str),
        ("[<A-Za-z0-9]", rf"<?[A-Za-z0-9]{inner}{{0,64}}@{domain}(?:\.{domain})*>?", "", str),
    ]


def _sign_rules() -> list[_Row]:
    eye = r"[-^x=~<>']"
    face = rf"{eye}_{eye}|\({eye}[-_.]?{eye}\)"
    quote = "[`‘’‚‛“”„‟‹›«»]"
    return [
        ("<", "</?[A-Za-z][A-Za-z0-9_:.@-]*+/?>|<[!?][A-Za-z-][!-=?-~]{0,64}>", "", str),
        ("[<>:;=]", r"[<>]?[:;=][-o*']?[()DPdpO\\{@|\[\]]", "[^A-Za-z0-9]", _spell_parentheses),
        (r"[-^x=~<>'(]", face, "", _spell_parentheses),
        ("#", f"#{_WORD_LETTER}+", "", str),
        ("@", "@[A-Za-z_][A-Za-z0-9_]*", "", str),
        ("-", "-(?i:[lr][rsc]b)-", "", str),
        ("&", "(?i:&(?:amp|lt|gt);)|&#[0-9]+;", "", spell_sign),
        ("&", "(?i:&(?:quot|apos|nbsp|mdash|ndash);)", "", _drop),
        ("[-.\"'‐‑–—―…\u200c\u200d]", r"-{2,4}|\.{3,}|''|.", "", _drop),
        (quote, f"{quote}{{1,2}}", "", _spell_quotes),
        (r"[-!?*#@_<>]", r"-{5,}|[!?]+|\*+|#+|@+|_+|<<|>>", "", str),
    ]
