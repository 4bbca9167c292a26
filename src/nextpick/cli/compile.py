from nextpick.cli.options import Options
from nextpick.cli.output import tell
from nextpick.kernels.ahead import compile_all, usual_calls
from nextpick.kernels.signatures import named
from nextpick.support.errors import NextpickError


def run(options: Options) -> None:
    """Run `nextpick compile`: fill the cache of kernels."""
    cache = named(usual_calls("all")[0].kernel).cache
    if cache is None:
        raise NextpickError("No folder can keep the kernels. Point NUMBA_CACHE_DIR at one.")
    tell(f"Compiled {compile_all()} kernels. All the usual ones are now in {cache.cache_path}")
