"""What the two neighbour models share."""

from functools import cached_property

from nextpick.data.dataset import Dataset
from nextpick.models.base import COLLABORATIVE, Model
from nextpick.models.neighbourhood import SCALING_HELP, SHRINK_HELP, Neighbourhood, Scaling
from nextpick.models.settings import setting


class Neighbours(Model):
    needs = COLLABORATIVE

    scaling: Scaling = setting("none", SCALING_HELP)
    shrink: float = setting(10.0, SHRINK_HELP, least=0, search=(1, 1000))

    def lacks(self, data: Dataset) -> str | None:
        if self.scaling != "none" and data.rules.scale is None:
            return (
                f"ratings for scaling={self.scaling}. Pass --column rating=NAME, or use "
                "scaling=none."
            )
        return super().lacks(data)

    @cached_property
    def neighbourhood(self) -> Neighbourhood:
        return Neighbourhood(self.data, self.scaling, self.shrink)
