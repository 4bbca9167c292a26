from nextpick.api import results
from nextpick.cli.options import Options
from nextpick.cli.output import check_output, emit, is_for_people, print_table, tell
from nextpick.feedback.experiments.results import RATES
from nextpick.support.deferred import pd
from nextpick.support.errors import log, printable


def run(options: Options) -> None:
    """Run `nextpick results`: show what a server's lists have achieved."""
    check_output(options)
    found = results(options.model, database=options.database, window=options.window)
    table = found.days if options.days else found.totals
    if options.comparisons or options.tests:
        table = found.tests if options.tests else found.comparisons
    if (options.comparisons or options.tests) and found.comparisons.empty:
        log.info("No A/B test has run. Start one with nextpick serve --variant.")
    if is_for_people(options):
        print_table(_for_people(table))
        gap = [] if table.empty else [""]
        print(*gap, *map(printable, found.verdicts), sep="\n")
    else:
        emit(table, options)
        tell(*found.verdicts)


def _for_people(table: pd.DataFrame) -> pd.DataFrame:
    """Return a table of results with each rate and its interval in one cell."""

    def cell(rate: float, low: float, high: float) -> str:
        return f"{rate:.3g}" + (f" ({low:.3g} to {high:.3g})" if high >= low else "")

    if "placement" in table:
        table = table.assign(placement=table["placement"].astype(str).replace("", "(none)"))
    for rate in (each for each in RATES.values() if each in table):
        cells = list(map(cell, table[rate], table[f"{rate}_low"], table[f"{rate}_high"]))
        table = table.drop(columns=[f"{rate}_low", f"{rate}_high"]).assign(**{rate: cells})
    if "revenue" in table:
        table = table.assign(revenue=table["revenue"].map("{:.2f}".format))
    return table
