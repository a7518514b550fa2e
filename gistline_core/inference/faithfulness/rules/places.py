"""Countries and continents, and the words for their people: Britain and British name the same place."""

# Places are separated by semicolons. Regular forms are here too, since they tell Niger from Nigeria.
_PLACES = """afghanistan afghan; africa african; albania albanian; algeria algerian; angola angolan;
    america american us usa; argentina argentine argentinian; armenia armenian; asia asian; australia australian aussie;
    austria austrian; bangladesh bangladeshi; belarus belarusian; belgium belgian; bolivia bolivian; bosnia bosnian;
    brazil brazilian; britain british briton brit uk gb; bulgaria bulgarian; cambodia cambodian; canada canadian;
    catalonia catalan; chile chilean; china chinese; colombia colombian; congo congolese; cornwall cornish;
    croatia croatian croat; cuba cuban; cyprus cypriot; czechia czech; denmark danish dane; ecuador ecuadorian;
    egypt egyptian; england english englishman; estonia estonian; ethiopia ethiopian; europe european eu;
    finland finnish; flanders flemish; france french frenchman; gambia gambian; germany german; ghana ghanaian;
    greece greek; haiti haitian; hungary hungarian; iceland icelandic; india indian; indonesia indonesian; iran iranian;
    iraq iraqi; ireland irish irishman; israel israeli; italy italian; jamaica jamaican; japan japanese;
    kazakhstan kazakh; kenya kenyan; korea korean; kosovo kosovan; kurdistan kurdish kurd; kuwait kuwaiti; laos laotian;
    latvia latvian; lebanon lebanese; liberia liberian; libya libyan; lithuania lithuanian; madagascar malagasy;
    malawi malawian; malaysia malaysian; mali malian; malta maltese; mexico mexican; morocco moroccan;
    myanmar burma burmese; nepal nepali nepalese; netherlands holland dutch dutchman; niger nigerien; nigeria nigerian;
    norway norwegian; pakistan pakistani; palestine palestinian; panama panamanian; paraguay paraguayan; peru peruvian;
    philippines philippine filipino; poland polish; portugal portuguese; qatar qatari; romania romanian; russia russian;
    rwanda rwandan; scotland scottish scot scotsman; senegal senegalese; serbia serbian serb; singapore singaporean;
    slovakia slovak slovakian; slovenia slovene slovenian; somalia somali; spain spanish spaniard; sudan sudanese;
    sweden swedish swede; switzerland swiss; syria syrian; taiwan taiwanese; tanzania tanzanian; thailand thai;
    tunisia tunisian; turkey turkiye turkish turk; uganda ugandan; ukraine ukrainian; uruguay uruguayan;
    uzbekistan uzbek; venezuela venezuelan; vietnam vietnamese; wales welsh welshman; yemen yemeni; zambia zambian;
    zimbabwe zimbabwean"""
_PLACE_OF = {form: place.split()[0] for place in _PLACES.split(";") for form in place.split()}
_WHOLE_OF = {"england": "britain", "scotland": "britain", "wales": "britain"}
_LONG_NAMES = {"united states": "america", "u.s.": "america", "united kingdom": "britain", "u.k.": "britain"}


def place_of(word: str) -> str | None:
    """The place that a folded word names, or whose people it names. None for any other word."""
    return _PLACE_OF.get(word) or _PLACE_OF.get(word.removesuffix("s"))


def places_in(words: set[str], text: str) -> set[str]:
    """The places that these words of a lowered text name, and those that they are part of."""
    places = {place for word in words if (place := place_of(word))}
    places |= {place for name, place in _LONG_NAMES.items() if name in text}
    return places | {_WHOLE_OF[place] for place in places if place in _WHOLE_OF}


def words_of_long_names(places: set[str]) -> set[str]:
    """The words of these places' longer names, such as "united" and "states" for America."""
    return {word for name, place in _LONG_NAMES.items() if place in places for word in name.split()}
