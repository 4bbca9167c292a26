from pathlib import Path

from nextpick.cli.options import Options
from nextpick.cli.output import tell, write_new_text
from nextpick.lists.placements import USUAL_NAME
from nextpick.lists.suggested_placements import suggested_placements
from nextpick.loading import read_model


def run(options: Options) -> None:
    """Run `nextpick placements`: write a first file of placements for a model."""
    text = suggested_placements(read_model(options.model).data)
    write_new_text(text, options.out or Path(options.model).with_name(USUAL_NAME), options.force)
    own = f" --placements {options.out}" if options.out else ""
    tell(f"See its pages with: nextpick serve {options.model}{own} --storefront")
