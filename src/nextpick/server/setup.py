"""What a server serves, and to whom."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from nextpick.feedback.experiments.variants import CONTROL, Shares
from nextpick.recommender import Recommender
from nextpick.server.rate_limits import USUAL_RATE

PRIVATE_NETWORKS = "127.0.0.0/8", "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "::1", "fc00::/7"
STOREFRONT_PLACEMENTS = "home", "product", "cart", "search"


@dataclass(frozen=True)
class Setup:
    """A server's models, store, keys and placements, what it keeps, and its limits for browsers."""

    model: Path
    database: str
    key: str | None = None
    public_key: str | None = None
    placements: str | None = None
    variants: Mapping[str, tuple[Path, float]] = field(default_factory=dict)  # model and share
    log_days: int = 30
    visitor_days: int | None = None  # by default 30, for the events that came after an upgrade
    event_days: int | None = None  # by default for ever
    token_secret: str | None = None  # by default the store's
    rate_limit: float = USUAL_RATE  # 0 is none
    limits_file: Path | None = None  # through which workers share the rate limits
    shared_arrays: Path | None = None  # the folder through which they share the models' arrays
    trusted_proxies: Sequence[str] = PRIVATE_NETWORKS
    storefront: bool = False  # whether /shop is served

    def described(self, models: Mapping[str, Recommender]) -> dict[str, str]:
        """Return each variant's model and file in a few words, for the record of a test."""
        return {name: f"{models[name].model.name} ({e.name})" for name, e in self.models.items()}

    @property
    def models(self) -> dict[str, Path]:
        """The model files by variant, with the control first."""
        return {CONTROL: self.model} | {name: path for name, (path, _) in self.variants.items()}

    @cached_property
    def shares(self) -> Shares:
        """The variants' shares of the users."""
        return Shares({name: share for name, (_, share) in self.variants.items()})
