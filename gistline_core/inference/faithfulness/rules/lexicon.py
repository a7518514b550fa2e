"""English words that name nobody, even with a capital. Like any other ordinary word, they are left to the judge."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


FUNCTION_WORDS = _words(
    """a about above according across after afterwards again against all almost along already also although always am
    among an and another any anybody anyone anything are around as at be because been before behind being below besides
    between both but by can cannot could despite did do does due during each earlier either else even ever every
    everybody everyone everything few finally for former from further furthermore had has have he hello hence her here
    hers hi him his how however i if in inside instead into is it its just last later least less let like many may maybe
    me meanwhile might more moreover most much must my near neither never next no nobody none nor not nothing now of off
    often ok okay on once only or other otherwise our out outside over overall per perhaps please plus prior several
    shall she should since so some somebody someone something sometimes soon sorry still such sure than thank that the
    their them then there therefore these they this those though through throughout thus to today together tomorrow
    tonight too toward under unless unlike until up upon us very via was we well were what whatever when where whereas
    whether which while who whom whose why will with within without would yes yesterday yet you your"""
)
TITLES = _words("mr mrs ms mx miss dr doctor prof professor sir dame lord lady")
_PEOPLE = _words(
    """adviser advisor agent ambassador analyst applicant archbishop assistant attorney aunt author baby boss boy
    brother buyer caller candidate captain caregiver carer chair chairman chancellor chief child children client
    clinician coach colleague commissioner constable consultant councillor courier crew customer dad daughter
    defendant deputy designer developer director driver editor employee employer engineer executive expert family fan
    father female firefighter friend general girl governor grandfather grandma grandmother grandpa group guest host
    husband inspector jr judge landlord lawyer lead leader male man manager mayor member men minister mom mother mum
    neighbor neighbour nurse officer official operator owner parent participant partner passenger patient people
    person physician plaintiff player police pope president prime prince princess prospect provider queen recipient
    rep representative researcher resident salesperson scientist secretary seller senator sender senior sergeant
    sibling sister son speaker specialist spokesperson spouse sr staff student supervisor supplier surgeon teacher
    team technician tenant therapist uncle user vendor vice visitor wife woman women worker"""
)
_THINGS = _words(
    """academy access account action address agency agenda agreement airport allergy amount analysis answer app
    approach army article assembly assessment association authority background balance bank billing board budget
    business call care case center centre championship change charge church city class clinic club college commission
    committee company complaint concern conclusion condition conference congress contact context contract
    conversation corp cost council county court cup data date day deadline decision delivery demo department detail
    diagnosis dialogue discussion disease district document email emergency error evidence exam federation fee
    feedback finance finding firm follow goal government growth health help highlight history home hospital house
    illness impact inc income information institute insurance internet invoice issue item key league level life ltd
    management market medication medicine meeting message method ministry model money month name news note number
    offer office option order organisation organization outcome overview package pain paper parcel parliament part
    party payment phone plan point policy price problem process product profit program programme progress project
    purpose quality quarter question reason recap record refund report republic request research resolution response
    result return revenue review risk room sale school section security senate service shipment shop situation
    society solution stage state status step store study subject summary support surgery symptom system takeaway task
    technology test text therapy ticket time topic total town treatment type union unit university update use visit
    web website week wi wifi work world year"""
)
_VERBS_AND_ADJECTIVES = _words(
    """add ask avoid brief bring cancel check common confirm continue current early ensure final free full get give
    good great high important initial international keep large late local long low main major make medical meet minor
    national negative new normal old past pay physical positive possible present previous private public recent see send
    short small social stable start stop take tell top try unknown unnamed urgent wait"""
)
# These stand for common nouns and phrases, where BBC stands for a name and COPD for a diagnosis.
_ABBREVIATIONS = _words(
    """aka asap diy eg eod eta etc faq fyi ie ii iii iv na nb pm ps rsvp tbc tbd tl tldr vip vs
    arr atm b2b ceo cfo cio cmo coo crm csr cto cv dob ebitda eps erp fy gdp hq hr id ipo kpi llc mba mp mph msp nda phd
    pin plc po pr qa qoq rfp rma roi saas sku sla smb sme vat vp yoy ytd
    ac ai api cctv cpu csv dvd fi gps gpu html ip llm mfa ml nlp os otp pc pdf ram sim sms sso suv tv ui url usb ux vpn
    adl cns dx ed ems ent er fhx gi gp gu gyn heent hpi hx icu md msk ob otc pcp pmh pt ros rx"""
)
# Besides a person's role, these label a field whose value is a name.
_LABELS_OF_NAMES = _words(
    """airline bank brand carrier city company contact country destination hospital hotel location manufacturer name
    organisation organization origin state store town"""
)
_ORDINARY = FUNCTION_WORDS | TITLES | _PEOPLE | _THINGS | _VERBS_AND_ADJECTIVES


def singular(word: str) -> str:
    """A folded word without the s of a plural. A short word keeps it, since UPS is no plural of "up"."""
    return word.removesuffix("s") if len(word) > 3 else word


def is_ordinary(word: str) -> bool:
    """Whether a folded word is a common word, or the plural of one."""
    return word in _ORDINARY or singular(word) in _ORDINARY or word.removesuffix("ies") + "y" in _ORDINARY


def is_role(word: str) -> bool:
    """Whether a folded word says what a person is, as "mayor" and "sister" do."""
    return word in _PEOPLE


def labels_a_name(word: str) -> bool:
    """Whether a folded word, as the label of a field, asks for a name, as "agent" and "destination" do."""
    return is_role(word) or word in _LABELS_OF_NAMES


def is_ordinary_abbreviation(letters: str) -> bool:
    """Whether folded letters abbreviate a common word or phrase, or its plural."""
    return letters in _ABBREVIATIONS or letters.removesuffix("s") in _ABBREVIATIONS
