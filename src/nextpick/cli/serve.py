import os
from pathlib import Path

from nextpick.cli.options import Options
from nextpick.feedback.address import usual_address
from nextpick.lists.placements import file_for
from nextpick.server.running import serve
from nextpick.server.setup import PRIVATE_NETWORKS, Setup
from nextpick.support.errors import NextpickError


def run(options: Options) -> None:
    """Run `nextpick serve`: answer over HTTP until stopped."""
    variants = {name: (Path(model), share) for name, model, share in options.variant}
    if len(variants) < len(options.variant):
        raise NextpickError("Two variants have the same name. Give each its own.")
    setup = Setup(
        Path(options.model),
        options.database or usual_address(options.model),
        key=api_key(options.api_key_file),
        public_key=_key("NEXTPICK_PUBLIC_KEY", options.public_key_file),
        placements=file_for(options.model, options.placements),
        variants=variants,
        log_days=options.log_days,
        visitor_days=options.visitor_days,
        event_days=options.event_days,
        token_secret=_key("NEXTPICK_TOKEN_SECRET", options.token_secret_file),
        rate_limit=options.rate_limit,
        trusted_proxies=options.trusted_proxy or PRIVATE_NETWORKS,
        storefront=options.storefront,
    )
    where = options.host, options.port, options.workers
    serve(setup, *where, force=options.force, retrain_every=options.retrain_every)


def api_key(file: str | None = None) -> str | None:
    """Return the server's key from this file or else from the environment, or None without one."""
    return _key("NEXTPICK_API_KEY", file)


def _key(variable: str, file: str | None) -> str | None:
    if not file:
        return os.environ.get(variable) or None
    try:
        return Path(file).read_text("utf-8-sig", "replace").strip()
    except OSError as error:
        raise NextpickError(f"Cannot read {file}: {error.strerror}.") from None
