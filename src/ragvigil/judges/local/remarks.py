"""The things that assistants say besides claims: pleasantries, refusals and attributions."""

import re


def _pattern(source: str) -> re.Pattern[str]:
    """Compiles a verbose pattern in which `~` is a space and `'` any apostrophe."""
    source = source.replace("~", r"[ ]").replace("'", "['\u2019]")
    return re.compile(source, re.IGNORECASE | re.VERBOSE)


_KIND = r"""(?:passages?|contexts?|documents?|documentation|sources?|articles?|texts?|excerpts?
    |information|search~results?|knowledge~base|docs)"""
_GIVEN = r"(?:given|provided|retrieved|available|above|supplied|following|three|other|first|second|third)"
_NUMBERS = r"(?:~?\#?\d{1,2}\b(?:(?:,~?|,?~and~|~?&~?|-)(?:passage~)?\d{1,2}\b){0,9})"
_SOURCE = rf"""(?:
    (?:(?:all~|both~)?(?:the|these|this|those|our|my)~(?:{_GIVEN}~)?|{_GIVEN}~|both~){_KIND}
        {_NUMBERS}?(?:~(?:you~)?{_GIVEN})?(?:~in~the~(?:{_GIVEN}~)?{_KIND}{_NUMBERS}?)?
    | (?:passage|document|source|context)s?{_NUMBERS})"""
_NOT = r"(?:~not|n't)"
_UNABLE = rf"""(?:(?:can|could|wo|will|would){_NOT}(?:~be~able~to)?|can't|cannot
    |(?:am~|was~)?(?:unable|not~able|not~allowed|not~in~a~position)~to|wasn't~able~to)"""

CITATION = _pattern(
    rf"""
      \[\^?(?:(?:doc|source|passage|ref|context)[a-z]*[ _:]{{0,2}})?\d{{1,3}}(?:[,\u2013-]~?\d{{1,3}}){{0,9}}\](?!\()
    | [\[(]~?(?:(?:see|from|in|per|based~on|according~to|as~[a-z]+~in)~)?
        (?:passage|document|source|context|doc)s?{_NUMBERS}(?:,~[^()\n]{{1,20}})?~?[\])]
    | [\[(](?:sources?|ref|citation):[^\])\n]{{1,200}}[\])]
    | \u3010[^\u3011\n]{{1,80}}\u3011
    """
)

ATTRIBUTION = _pattern(
    rf"""
      (?:,~)?\b(?:based~(?:solely~|only~)?on|according~to|as~per
        |as~(?:mentioned|stated|described|noted|outlined|suggested|explained|indicated)~(?:in|by))
        ~{_SOURCE}(?=[,:.]|$|~(?:the|it|there|here|you|i)\b)[,:]?
    | \b(?:(?:in|from)~)?{_SOURCE}~(?:also~)?
        (?:states?|says?|mentions?|notes?|suggests?|explains?|indicates?|adds?|shows?)(?:~that\b|[,:])
    | ^(?:in|from)~{_SOURCE},(?:~it~(?:is~)?(?:state|mention|say)[sed]*~that\b)?
    | ^(?:passage|document|source){_NUMBERS}:
    """
)

OPENER = _pattern(
    r"""
    (?:(?:yes|no|sure|sure~thing|certainly|of~course|absolutely|okay|ok|well|unfortunately|sorry
        |(?:i'm|i~am)~(?:so~)?sorry|i~apologi[sz]e|(?:good|great)~(?:news|question)|thanks~for~asking
        |happy~to~help|(?:hi|hello|hey)(?:~\w+)?|however|therefore|additionally|in~addition|overall
        |in~(?:summary|conclusion|short)|to~summari[sz]e|(?:to~answer|regarding)~your~question
        |note|answer|summary|tl;dr|step~\d+)~?[,:!\u2014\u2013](?:~but\b)?\s*
      | (?:please~)?(?:note|keep~in~mind|be~aware)~that~
      | it(?:~is|'s)~(?:also~)?(?:important~to~note|worth~(?:noting|mentioning))~that~
      | i'm~afraid(?:~that)?~
    ){1,4}
    """
)

PLEASANTRY = _pattern(
    r"""
    (?: (?:(?:that's|that~is|what)~an?~)?(?:great|good|excellent|interesting)~question\W*$
      | (?:sure(?:~thing)?|certainly|of~course|absolutely|okay|ok|alright|got~it|understood|cheers
          |no~(?:problem|worries)|my~pleasure|enjoy|sorry|that's~it|good~(?:morning|afternoon|evening|news)
          |(?:hi|hello|hey|dear)(?:~\w+){0,2}|(?:best|kind|warm)~(?:regards|wishes)|sincerely)\W*$
      | thanks?(?:~you)?(?:\W*$|~(?:for|so~much|very~much|again)\b)
      | you(?:'re|~are)~(?:very~)?welcome(?!~to)
      | (?:i~|we~)?hope~(?:this|that|these|it|you|the)\b
      | (?:and~)?(?:please~|just~)?(?:let~(?:me|us)~know|(?:feel~free|do(?:~not|n't)~hesitate)~to~(?:ask|reach|let|contact))\D*$
      | (?:if|should)~you~(?:have|need|require|would~like|want)~(?:any|more|further|other|additional)\D*
          (?:ask|let~(?:me|us)~know|reach~out|help|assist)\D*$
      | if~you~(?:can~|could~)?(?:provide|give~me|tell~me|share)\b.*\bi\b
      | (?:i(?:'m|~am|'d|~would|'ll|~will)~(?:be~)?)?(?:always~|more~than~)?(?:happy|glad|here)~(?:to|i~could)~(?:help|assist)
      | i~can~(?:certainly~)?(?:help|assist)\b
      | let~me~(?:check|look|explain|help|see|clarify)\b
      | (?:i(?:'m|~am)~|we(?:'re|~are)~)?(?:so~|very~|really~)?sorry~(?:to~hear|for|about)\b
      | (?:(?:i|we)~(?:sincerely~)?apologi[sz]e|(?:my~|our~)?apologies|i(?:'m|~am)~sorry)(?:\W*$|~for\b)
      | i~(?:completely~)?(?:understand|appreciate)\b
      | (?:good~luck|have~an?~(?:great|good|nice|wonderful|lovely)|enjoy~your|happy~\w+ing!)
      | (?:sources?|references?|citations?)\W*(?::|$)
      | as~an~ai\b
      | here(?:'s|~is|~are)~(?:how~to|what~i|(?:the|some|a~few)~steps|an?~(?:\w+~)?summary)\D*$
    )"""
)

REFUSAL = _pattern(
    rf"""
      \bi(?:'m)?~(?:\w+ly~|still~)?{_UNABLE}~(?:\w+ly~)?(?:answer|tell|say|find|help|provide|give|determine|confirm
        |assist|share|access|locate|see|offer|comment|discuss|advise|verify|look|check|disclose|fulfill?|comply|do~(?:that|this)|respond)
    | \bi~(?:\w+ly~)?(?:do|did){_NOT}~(?:\w+ly~)?(?:know|have|see|find|understand)\b
    | \bi(?:'m|~am)~(?:not~(?:\w+~)?(?:sure|certain|aware)|unsure)\b
    | \b(?:i|we)(?:~have|'ve|~found|~do{_NOT}~have)~(?:no|any|enough|that)~(?:\w+~)?(?:idea|information|details|data)
    | ^(?:no~idea|not~sure|unknown|n/a|no~answer)\W*$
    | (?:^|\bit~is~|\bit's~|\bwe~are~)(?:unable|not~possible|impossible|difficult)~to~(?:answer|determine|say|provide~an?\b)
    | \b(?:question|answer|this|it)~(?:cannot|can't|could~not)~be~(?:answered|determined|found~in)
    | \b{_SOURCE}~(?:(?:do|does|did){_NOT}|never|fails?~to)~(?:\w+ly~)?
        (?:provide|contain|mention|say|specify|state|include|cover|give|address|answer|offer|have|discuss|explain|indicate|seem|list|describe)
    | ^(?:they|it)~(?:do|does){_NOT}~(?:\w+ly~)?(?:mention|specify|say|provide~(?:\w+~){{0,2}}information)
    | \b(?:none~of|neither~of|nothing~in)~{_SOURCE}
    | (?:^|\bthere~(?:is|was)~|\bthere's~)(?:no|not~enough|insufficient)~(?:\w+~){{0,2}}(?:information|mention(?:ed)?)\b
    | \b(?:not|n't|no)~(?:\w+~){{0,3}}(?:mentioned|provided|specified|stated|given|found|covered|included|available)~(?:in|by)~(?:any~of~)?{_SOURCE}
    | \b(?:outside|beyond)~(?:of~)?(?:my~(?:scope|knowledge|expertise)|(?:the~scope~of~)?what~i~can)
    """
)

AFTER_REFUSAL = _pattern(
    rf"""
    (?: (?:for~[^,\d]{{1,80}},~)?(?:please|i~(?:would~)?(?:recommend|suggest)|i'd~(?:recommend|suggest)
          |you~(?:may|might|could|can|should|will|would)|it~(?:is|would~be|may~be)~(?:best|recommended|advisable|helpful)|try)
        \D{{0,30}}\b(?:contact|consult|check|ask|reach|refer|visit|rephras|provid|search|try|speak|clarif)\D*$
      | (?:{_SOURCE}|they|it)~(?:only~|mainly~|primarily~)?(?:discuss|cover|talk|focus|provides?~(?:\w+~)?information|mention)
    )"""
)
"""Where to turn, or what the sources do cover: part of a refusal, though a claim elsewhere."""

CONTRAST = _pattern(r"[,;]~(?:but|however,?|although|though)~")

ANNOUNCEMENT = _pattern(
    r"""\b(?:here(?:~is|~are|'s)|follow(?:s|ing)?|steps?|below|includ(?:e|es|ing)|such~as|are|is|ways?)\b"""
)
"""In a sentence that ends in a colon, a sign that it only introduces what comes next."""

YES_OR_NO = _pattern(
    r"(?:yes|no|yep|nope|correct)(?:,~(?:it|you|we|they|there|that)(?:~[a-z']+){1,2})?\W*$"
)
