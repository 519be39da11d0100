"""The things that assistants say besides claims: pleasantries, refusals and attributions.

A remark that holds a digit is mostly left to be judged, since figures are claims.
"""

import re


def _any_of(*patterns: str) -> re.Pattern[str]:
    """Case is ignored, and `'` stands for either kind of apostrophe."""
    source = "|".join(f"(?:{pattern})" for pattern in patterns)
    return re.compile(source.replace("'", "['\u2019]"), re.IGNORECASE)


def _words(listed: str) -> str:
    """A group that matches any of the words. `_` joins those of a phrase."""
    return "(?:" + "|".join(listed.split()).replace("_", " ") + ")"


_KIND = _words("""passages? contexts? documents? documentation docs sources? articles? texts?
    excerpts? information search_results? knowledge_base faq records materials?""")
_GIVEN = _words("""given provided retrieved available above supplied following three other first
    second third""")
_NUMBERS = r"(?: ?#?\d{1,2}\b(?:(?:, ?|,? and | ?& ?|-)(?:passage )?\d{1,2}\b){0,9})"
_NUMBERED = rf"(?:passage|document|source|context|doc)s?{_NUMBERS}"
_NAMED = (
    rf"(?:(?:all |both )?(?:the|these|this|those|our|my) (?:{_GIVEN} )?|{_GIVEN} |both ){_KIND}"
    rf"{_NUMBERS}?(?: (?:you )?{_GIVEN})?(?: in the (?:{_GIVEN} )?{_KIND}{_NUMBERS}?)?"
)
_SOURCE = f"(?:{_NAMED}|{_NUMBERED})"
_STATED = _words("mentioned stated described noted outlined suggested explained indicated")
_STATES = _words("states? says? mentions? notes? suggests? explains? indicates? adds? shows?")
_NOT = "(?: not|n't)"
_ADVERB = r"(?:\w+ly |still )?"

CITATION = _any_of(
    r"\[\^?(?:(?:doc|source|passage|ref|context)[a-z]*[ _:]{0,2})?"
    r"\d{1,3}(?:[,\u2013-] ?\d{1,3}){0,9}\](?!\()",
    r"[\[(] ?(?:(?:see|from|in|per|based on|according to|as [a-z]+ in) )?"
    rf"{_NUMBERED}(?:, [^()\n]{{1,20}})? ?[\])]",
    r"[\[(](?:sources?|ref|citation):[^\])\n]{1,200}[\])]",
    r"\u3010[^\u3011\n]{1,80}\u3011",
)

ATTRIBUTION = _any_of(
    rf"(?:, )?\b(?:based (?:solely |only )?on|according to|as per|as {_STATED} (?:in|by)) {_SOURCE}"
    r"(?=[,:.]|$| (?:the|it|there|here|you|i)\b)[,:]?",
    rf"\b(?:(?:in|from) )?{_SOURCE} (?:also )?{_STATES}(?: that\b|[,:])",
    rf"^(?:in|from) {_SOURCE},(?: it (?:is )?(?:{_STATES}|{_STATED}) that\b)?",
    rf"^{_NUMBERED}:",
)

_INTERJECTION = _words(r"""yes no sure sure_thing certainly of_course absolutely okay ok well hmm+
    unfortunately sorry (?:i'm|i_am)_(?:so_)?sorry i_apologi[sz]e (?:good|great)_(?:news|question)
    happy_to_help (?:hi|hello|hey)(?:_\w+)? however therefore additionally in_addition overall
    in_(?:summary|conclusion|short) to_summari[sz]e (?:to_answer|regarding)_your_question note
    answer summary tl;dr step_\d+
    (?:thanks|thank_you|sorry|apologies)_(?:for|to_hear|about)_[a-z_]{1,40}(?=,)""")
_OPENER = _any_of(
    rf"{_INTERJECTION} ?[,:!\u2014\u2013](?: but\b)?\s*",
    "(?:please )?(?:note|keep in mind|be aware) that ",
    "it(?: is|'s) (?:also )?(?:important to note|worth (?:noting|mentioning)) that ",
    "i'm afraid(?: that)? ",
)
OPENERS = re.compile(f"(?:{_OPENER.pattern}){{1,4}}", re.IGNORECASE)

_COURTESY = _words(r"""sure(?:_thing)? certainly of_course absolutely okay ok alright got_it
    understood cheers done no_(?:problem|worries) my_pleasure enjoy sorry that's_it sincerely
    good_(?:morning|afternoon|evening|news) (?:hi|hello|hey|dear)(?:_\S+){0,2}
    (?:best|kind|warm)_(?:regards|wishes)""")
_OFFER = _words("check look explain help see clarify connect transfer put_you pass")

PLEASANTRY = _any_of(
    rf"{_COURTESY}\W*$",
    r"(?:(?:that's|that is|what) an? )?(?:great|good|excellent|interesting) question\W*$",
    r"thanks?(?: you)?(?:\W*$| (?:for|so much|very much|again)\b\D*$)",
    "you(?:'re| are) (?:very )?welcome(?! to)",
    r"(?:i |we )?hope (?:this|that|these|it|you|the)\b",
    r"(?:and )?(?:please |just )?let (?:me|us) know\D*$",
    rf"(?:please )?(?:feel free|do{_NOT} hesitate) to (?:ask|reach|let|contact)\D*$",
    r"(?:if|should) you (?:have|need|require|would like|want) "
    r"(?:any|more|further|other|additional)\D*(?:ask|let (?:me|us) know|reach out|help|assist)\D*$",
    r"if you (?:can |could )?(?:provide|give me|tell me|share)\b.*\bi\b",
    r"(?:i(?:'m| am|'d| would|'ll| will) (?:be )?)?(?:always |more than )?"
    r"(?:happy|glad|here) (?:to|i could) (?:help|assist)",
    rf"(?:let me|i'll|i will|i can) {_ADVERB}(?:{_OFFER}|assist)\b\D*$",
    r"(?:i(?:'m| am) |we(?:'re| are) )?(?:so |very |really )?sorry (?:to hear|for|about)\b\D*$",
    rf"(?:(?:i|we) {_ADVERB}apologi[sz]e|(?:my |our )?apologies|i(?:'m| am) sorry)(?:\W*$| for\b)",
    rf"i {_ADVERB}(?:understand|appreciate)\b\D*$",
    r"good luck|have an? (?:great|good|nice|wonderful|lovely)|enjoy your|happy \w+ing!",
    r"(?:sources?|references?|citations?)\W*(?::|$)",
    r"as an ai\b",
    r"here(?:'s| is| are) (?:how to|what i|(?:the|some|a few) steps|an? (?:\w+ )?summary)\D*$",
)

_UNABLE = _words(rf"""(?:can|could|wo|will|would){_NOT.replace(" ", "_")}(?:_be_able_to)? can't
    cannot (?:am_|was_)?(?:unable|not_able|not_allowed|not_in_a_position)_to wasn't_able_to""")
_ANSWER = _words("""answer tell say find help provide give determine confirm assist share access
    locate see offer comment discuss advise verify look check disclose fulfill? comply do_that
    do_this respond""")
_CONTAIN = _words("""provide contain mention say specify state include cover give address answer
    offer have discuss explain indicate seem list describe""")
_CONTAINED = _words("mentioned provided specified stated given found covered included available")

REFUSAL = _any_of(
    rf"\bi(?:'m)? {_ADVERB}{_UNABLE} {_ADVERB}{_ANSWER}",
    rf"\bi {_ADVERB}(?:do|did){_NOT} {_ADVERB}(?:know|have|see|find|understand)\b",
    r"\bi(?:'m| am) (?:not (?:\w+ )?(?:sure|certain|aware)|unsure)\b",
    rf"\b(?:i|we)(?: have|'ve| found| do{_NOT} have) (?:no|any|enough|that) (?:\w+ )?"
    r"(?:idea|information|details|data|way of knowing|answer)",
    r"^(?:no idea|not sure|unknown|n/a|no answer)\W*$",
    r"^no (?:\w+ )?(?:results|documents|matches|answers?) (?:were |was |could be )?found",
    rf"^(?:the|that|this) (?:answer|information) is{_NOT} (?:in|something|{_CONTAINED})\b",
    r"(?:^|\bit is |\bit's |\bwe are )(?:unable|not possible|impossible|difficult) to "
    r"(?:answer|determine|say|provide an?\b)",
    r"\b(?:question|answer|this|it) (?:cannot|can't|could not) be (?:answered|determined|found in)",
    rf"\b{_SOURCE} (?:(?:do|does|did){_NOT}|never|fails? to) {_ADVERB}{_CONTAIN}",
    rf"^(?:they|it) (?:do|does){_NOT} {_ADVERB}"
    r"(?:mention|specify|say|provide (?:\w+ ){0,2}information)",
    rf"\b(?:none of|neither of|nothing in) {_SOURCE}",
    r"(?:^|\bthere (?:is|was) |\bthere's )(?:no|not enough|insufficient) (?:\w+ ){0,2}"
    r"(?:information|mention(?:ed)?)\b",
    rf"(?:\bnot?|n't) (?:\w+ ){{0,3}}{_CONTAINED} (?:in|by) (?:any of )?{_SOURCE}",
    r"\b(?:outside|beyond) (?:of )?(?:my (?:scope|knowledge|expertise)|(?:the scope of )?what i)",
)

_ADVICE = _words("""please try i(?:_would|'d)?_(?:recommend|suggest)
    you_(?:may|might|could|can|should|will|would)
    it_(?:is|would_be|may_be)_(?:best|recommended|advisable|helpful)""")
_TURN_TO = _words("""contact consult check ask reach refer visit rephras provid search try speak
    clarif""")

AFTER_REFUSAL = _any_of(
    rf"(?:for [^,\d]{{1,80}}, )?{_ADVICE}\D{{0,30}}\b{_TURN_TO}\D*$",
    rf"(?:{_SOURCE}|they|it) (?:only |mainly |primarily )?"
    r"(?:discuss|talk|focus|mention|provides? (?:\w+ )?information)",
    rf"{_SOURCE} (?:only |mainly |primarily )?cover",
)
"""Where to turn, or what the sources do cover: part of a refusal, though a claim elsewhere."""

ANNOUNCEMENT = _any_of(
    r"\b(?:here's|follow(?:s|ing)?|steps?|below|includ(?:e|es|ing)|such as|are|is|ways?)\b"
)
"""In a sentence that ends in a colon, a sign that it only introduces what comes next."""

CONTRAST = _any_of("[,;]? (?:but|however,?|although|though) |; ")
SIGN_OFF = _any_of(r"(?:(?:best|kind|warm) (?:regards|wishes)|regards|sincerely|cheers),(?:\s|$)")
SOURCES_TITLE = _any_of(r"(?:sources?|references?|citations?|further reading)(?: used)?\W*$")
YES_OR_NO = _any_of(
    r"(?:yes|no|yep|nope|correct)"
    r"(?:, (?:it|you|we|they|there|that) (?:is|are|do|does|did|can|will|won|was|has|have)"
    r"(?:n?'t| ?not)?)?\W*$"
)
