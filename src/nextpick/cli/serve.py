import os
from pathlib import Path

from nextpick.cli.options import Options
from nextpick.server.running import serve
from nextpick.support.errors import NextpickError


def run(options: Options) -> None:
    key = os.environ.get("NEXTPICK_API_KEY") or None
    if options.api_key_file:
        try:
            key = Path(options.api_key_file).read_text("utf-8-sig", "replace").strip()
        except OSError as error:
            raise NextpickError(f"Cannot read {options.api_key_file}: {error.strerror}.") from None
    where = options.host, options.port, options.workers, options.database
    serve(Path(options.model), *where, key, force=options.force)
