"""What headers usually say. For each role, patterns from the surest to the weakest."""

import re
from collections.abc import Iterable, Mapping, Sequence

_WHO = "user|customer|cust|client|visitor|member|reviewer|buyer|shopper|reader|listener|viewer"
_WHO += "|player|subscriber|person|student|rater|guest|kunden?|benutzer|utilisateur|usuario|cliente"
_WHAT = "item|product|prod|movie|film|anime|book|song|track|article|game|app|video|hotel|course"
_WHAT += "|recipe|post|story|business|restaurant|venue|show|content|listing|job|news|stock|ad|joke"
_WHAT += "|artikel|produkt|produit|producto"
_ID = "(id|code|no|nr|num|number|nummer|key|uuid|idx|ref)"
_NAME = "(name|title)"

_USER = (
    rf"({_WHO}){_ID}|id({_WHO})|uid|(사용자|고객|회원|유저)(id|번호|아이디)?|(用户|ユーザー)(id)?",
    rf"({_WHO})s?",
    rf"({_WHO})(name|email)|(account|profile|device|household|author){_ID}|email",
    rf"(session|order|basket|cart|invoice|transaction){_ID}|session",
)
_ITEM = (
    rf"({_WHAT}){_ID}|id({_WHAT})|iid|sku|isbn(13)?|asin|(상품|영화|아이템)(id|번호|코드)?|商品(id)?",
    rf"({_WHAT})s?|parentasin|ean|upc|gtin|artist{_ID}",
)
_TITLE = (
    rf"title|({_WHAT}){_NAME}|titel|titre|제목|상품명|タイトル|标题",
    "name|이름",
    rf".*{_NAME}",
)

EVENT_ROLES: Mapping[str, Sequence[str]] = {
    "user": _USER,
    "item": (*_ITEM, rf"({_WHAT}){_NAME}|title|artist(name)?|제목|상품명"),
    "rating": (
        rf"({_WHO}|{_WHAT}|review|star|my|your)?(ratings?|stars?)(value)?|({_WHO}|review|my)score"
        "|평점|별점|评分|評価|bewertung",
        "score|overall|rate|grade|vote|liked?|thumbs(up)?",
    ),
    "label": ("label|target|clicked|isclick|click|converted",),
    "weight": (
        "weight|quantity|qty|(order|item)(quantity|qty)|quantityordered|units|수량|menge",
        "(play|listen|view|click|purchase|visit)(s|counts?)|count|cnt|strength|confidence"
        "|playtime|hoursplayed|watchtime",
    ),
    "event": ("event(type|name)?|(action|behaviou?r|interaction|activity)(type)?",),
    "time": (
        "(event|unix|unixreview)?(timestamp|time|date|datetime|ts)(ms|utc)?|날짜|일시|시간|datum",
        "(invoice|order|review|purchase|rating|transaction|visit|click|view|watch|sale)"
        "(date|time|timestamp|datetime)|(created|rated|ordered|purchased|viewed|occurred)(at|on)?",
        "(?!.*(birth|release|publi|signup|join|regist|expir)).*(date|timestamp|datetime|edat)|tdat",
    ),
    "age": ("dayssince.*|daysago|age(in)?days",),
}
ITEM_ROLES: Mapping[str, Sequence[str]] = {
    "id": (_ITEM[0], "id|code|key", _ITEM[1]),
    "title": _TITLE,
    "votes": (
        "(vote|rating|review)s?count|(num|n|numberof|total)(votes|ratings|reviews)|votes",
        "members",
    ),
    "score": (
        "(vote|rating)(average|avg|mean)|(average|avg|mean)(rating|score|vote)",
        "rating|score|stars",
    ),
    "time": (
        "(release|publish|publication|launch|first?air)(e?d)?(date|at|on|time)?|datepublished",
        "(created|added|posted)(at|on|date)?|date|time|timestamp",
    ),
    "text": (
        "overview|description|summary|plot|blurb|synopsis|abstract|text|body|about|줄거리|설명",
    ),
    "tags": ("(genre|tag|keyword|topic|subject|theme|label)s?|categor(y|ies)|장르",),
}
USER_ROLES: Mapping[str, Sequence[str]] = {"id": (_USER[0], "id", *_USER[1:3])}
# Where the events carry them, these describe the item and make a catalogue.
EVENT_TITLES = (*_TITLE[:1], "description|name")

_ANY = re.compile(
    "|".join(p for roles in (EVENT_ROLES, ITEM_ROLES) for tiers in roles.values() for p in tiers)
)


def key(header: str) -> str:
    """`Reviewer_Score`, `reviewerScore` and `reviewer score (1-10)` are one header."""
    bare = re.sub(r"(?<=.)[(\[][^()\[\]]*[)\]]$|:(token|float)$", "", header[:200].strip())
    return re.sub(r"[\W_]+", "", bare.casefold().replace("#", "no"))


def is_usual(header: str) -> bool:
    return len(header) < 40 and bool(_ANY.fullmatch(key(header)))


def ranked(headers: Iterable[str], tiers: Sequence[str]) -> list[list[str]]:
    """The headers that fit each tier, without the tiers that none fits."""
    headers = list(headers)
    fitting = ([h for h in headers if re.fullmatch(tier, key(h))] for tier in tiers)
    return [each for each in fitting if each]


def looks_like_id(header: str) -> bool:
    return bool(re.search(r"(?:[\W_](?i:id|code)|[a-z](?:Id|ID|Code))$", header))
