from nextpick.cli.options import Options
from nextpick.cli.output import write_new_text
from nextpick.lists.own_wording import english_as_toml


def run(options: Options) -> None:
    """Run `nextpick wording`: write the English words of reasons and headings."""
    write_new_text(english_as_toml(), options.out, options.force)
