"""A generated sample: an invented film service. No title or person in it is real."""

from typing import NamedTuple

import numpy as np
import pandas as pd

FIRST_DAY, DAYS = np.datetime64("2023-01-01"), 730


class Genre(NamedTuple):
    age: int  # of its typical viewer
    adjectives: str
    nouns: str
    heroes: str
    plots: str


GENRES = {
    "Science Fiction": Genre(
        30,
        "Distant|Zero|Synthetic|Outer|Cobalt|Drifting|Parallel|Silent",
        "Orbit|Signal|Colony|Horizon|Nebula|Protocol|Starfall|Airlock",
        "A stranded astronaut|An android mechanic|A colony ship's last pilot|A young physicist",
        "follows a signal into deep space|plans a heist on an orbital station|"
        "wakes a century late on a silent planet|must stop a machine that rewrites time",
    ),
    "Crime": Genre(
        42,
        "Crooked|Midnight|Cold|Marked|Double|Dirty|Unsolved|Counterfeit",
        "Alibi|Ledger|Witness|Precinct|Verdict|Getaway|Informant|Ransom",
        "A disgraced detective|A retired safecracker|An honest customs officer|A court reporter",
        "reopens a murder that the city forgot|gathers a crew for one last heist|"
        "goes undercover in a smuggling ring|finds that the only witness has lied",
    ),
    "Romance": Genre(
        36,
        "Unsent|Borrowed|Second|Tender|September|Almost|Lavender|Slow",
        "Letters|Summer|Waltz|Promise|Postcards|Serenade|Vows|Valentine",
        "A widowed florist|A shy translator|A wedding photographer|A homesick chef",
        "falls in love with a rival|meets a first love again in Lisbon|"
        "answers love letters meant for someone else|agrees to a pretend engagement",
    ),
    "Comedy": Genre(
        29,
        "Accidental|Unqualified|Awkward|Spare|Reluctant|Discount|Backup|Overbooked",
        "Mayor|Roommates|Reunion|Uncle|Honeymoon|Interns|Caterers|Neighbours",
        "A hopeless substitute teacher|An unlucky salesman|A failed magician|A nervous best man",
        "is mistaken for a famous spy|takes the whole family on a disastrous road trip|"
        "inherits a bankrupt hotel|wins an election by accident",
    ),
    "Horror": Genre(
        25,
        "Hollow|Pale|Buried|Whispering|Rotten|Sleepless|Drowned|Nameless",
        "Cellar|Orchard|Lullaby|Parish|Attic|Harvest|Seance|Marsh",
        "A night nurse|A grieving priest|A lighthouse keeper|A sceptical archivist",
        "hears the dead in an abandoned asylum|moves into a haunted farmhouse|"
        "uncovers a village cult|is hunted by something in the fog",
    ),
    "Fantasy": Genre(
        23,
        "Ember|Ninth|Gilded|Winter|Thorn|Moonlit|Forgotten|Iron",
        "Crown|Kingdom|Dragon|Oath|Sorcerer|Throne|Runes|Citadel",
        "An exiled princess|A wizard's apprentice|A cursed knight|A thief with a magic map",
        "seeks the last dragon|leads a rebellion against an undying king|"
        "carries a stolen crown across the mountains|bargains with an ancient forest",
    ),
    "Family": Genre(
        14,
        "Little|Flying|Marvellous|Runaway|Tiny|Brave|Clockwork|Lucky",
        "Otter|Treehouse|Penguin|Circus|Puppy|Balloon|Badger|Bakery",
        "A curious girl|A talking otter|A boy inventor|A lost puppy",
        "sets out to find the way home|saves the town's little zoo|"
        "builds a flying machine with grandfather|befriends a lonely giant",
    ),
    "History": Genre(
        56,
        "Last|Long|Divided|Imperial|Burning|Northern|Quiet|Unbroken",
        "Regiment|Armistice|Dynasty|Crossing|Republic|Siege|Convoy|Treaty",
        "A wartime codebreaker|A young queen|A ship's surgeon|A union leader",
        "holds a besieged city through the winter|risks everything to end a war|"
        "sails with a doomed polar expedition|witnesses the fall of an empire",
    ),
}
_TWISTS = (
    "Nothing goes to plan.|Time is running out.|An old friend has other ideas.|"
    "The truth is closer to home.|Help comes from a stranger.|There is a price to pay."
)


def sample_tables(
    seed: int = 0, viewers: int = 2000
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """Generated ratings, films and viewers. Tastes lean on age, and new films draw a crowd.

    Args:
        seed: Of everything random.
        viewers: How many.
    """
    rng = np.random.default_rng(seed)
    films, traits, released = _films(rng)
    ages = np.clip(rng.gamma(6, 5.5, viewers), 12, 80).astype(int)
    typical = np.array([genre.age for genre in GENRES.values()])
    leaning = -2 * np.abs(np.log(ages[:, None] / typical))
    leaning += rng.normal(0, 1.1, leaning.shape)
    tastes = np.hstack([leaning, rng.normal(0, 0.7, (viewers, traits.shape[1] - len(GENRES)))])
    quality = rng.normal(0, 0.6, len(films))
    appeal = (tastes - tastes.mean(axis=1, keepdims=True)) @ traits.T + quality
    fame = rng.normal(0, 0.6, len(films))

    rows = []
    for viewer in range(viewers):
        joined = rng.uniform(0, DAYS - 5)
        days = np.sort(rng.uniform(joined, DAYS, min(80, 4 + int(rng.lognormal(2.6, 0.7)))))
        since = days[:, None] - released
        novelty = 1.5 * np.exp(-np.abs(since) / 60)
        pull = 1.3 * appeal[viewer] + fame + novelty + rng.gumbel(size=since.shape)
        pull[since < 0] = -np.inf
        for visit, day in enumerate(days):
            film = int(pull[visit].argmax())
            pull[:, film] = -np.inf
            stars = np.clip(round(2.9 + 0.5 * appeal[viewer, film] + rng.normal(0, 0.7)), 1, 5)
            rows.append((viewer + 1, film + 1, int(stars), day))
    ratings = pd.DataFrame(rows, columns=["user_id", "film_id", "rating", "time"])
    ratings = ratings.sort_values("time")
    ratings["time"] = FIRST_DAY + (ratings["time"].to_numpy() * 86_400).astype("timedelta64[s]")
    countries = rng.choice(["Brazil", "Germany", "India", "Korea", "UK", "US"], viewers)
    people = pd.DataFrame({"user_id": np.arange(viewers) + 1, "age": ages, "country": countries})
    return ratings.reset_index(drop=True), films, people


def _films(rng: np.random.Generator) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """The catalogue; each film's share of each genre and plot; and its day of release."""
    names, rows, traits = list(GENRES), [], []
    for main, genre in enumerate(GENRES.values()):
        titles = [f"{a} {n}" for a in genre.adjectives.split("|") for n in genre.nouns.split("|")]
        for title in rng.choice(titles, 50, replace=False):
            side, plot = int(rng.integers(len(names))), int(rng.integers(4))
            clash = {names[main], names[side]} in ({"Family", "Horror"}, {"Family", "Crime"})
            side = main if clash or rng.random() < 0.4 else side
            trait = np.zeros(5 * len(names))
            np.add.at(trait, [main, side, len(names) + 4 * main + plot], [0.75, 0.25, 1])
            hero, twist = rng.choice(genre.heroes.split("|")), rng.choice(_TWISTS.split("|"))
            rows.append(
                {
                    "title": f"The {title}" if rng.random() < 0.4 else str(title),
                    "genres": "|".join(dict.fromkeys([names[main], names[side]])),
                    "blurb": f"{hero} {genre.plots.split('|')[plot]}. {twist}",
                }
            )
            traits.append(trait)
    order = rng.permutation(len(rows))
    films = pd.DataFrame(rows).iloc[order].reset_index(drop=True)
    released = rng.integers(-900, DAYS + 10, len(films))
    films.insert(0, "film_id", np.arange(len(films)) + 1)
    prices = 2.99 + (released > 0) + 2 * (released > 500) + rng.integers(0, 3, len(films))
    films["price"] = prices.round(2)
    films["release_date"] = FIRST_DAY + released.astype("timedelta64[D]")
    return films, np.array(traits)[order], released
